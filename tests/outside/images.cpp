// Uses one of the optional parts, and the libraries behind it.
#include <weft/core/ops/creation.h>
#include <weft/io/image.h>

#include <vector>

int main() {
  const std::vector<uint8_t> pixels{0, 50, 100, 150, 200, 250};
  weft::io::save_png("pixels.png", weft::tensor(pixels, {1, 2, 3}));
  return weft::io::load_image("pixels.png", {.dtype = weft::DType::u8}).to_vector<uint8_t>() == pixels ? 0
                                                                                                       : 1;
}
