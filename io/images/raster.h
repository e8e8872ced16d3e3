#pragma once

#include <weft/core/error.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

// Between the codecs and tensors. Errors give the cause alone.
namespace weft::detail {

/// Red, green, blue and alpha.
using Color = std::array<uint16_t, 4>;

/// Decoded pixels, row by row.
struct Raster {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;      // grey, grey and alpha, RGB or RGBA; 1 with a palette
  int64_t sample_bytes = 1;  // or 2, in the host's order
  std::vector<uint8_t> bytes;
  std::vector<Color> palette;  // if there is one, the samples are valid indices into it
  bool has_color_key = false;  // its alpha only marks one colour as transparent
  int orientation = 1;         // as EXIF numbers them

  int64_t pixels() const { return height * width; }
  int64_t pixel_bytes() const { return channels * sample_bytes; }
  uint16_t brightest() const { return sample_bytes == 1 ? 0xFF : 0xFFFF; }

  uint16_t sample(int64_t index) const {
    if (sample_bytes == 1) return bytes[index];
    uint16_t deep = 0;
    std::memcpy(&deep, &bytes[2 * index], sizeof(deep));
    return deep;
  }

  Color color(int64_t pixel) const {
    const int64_t first = pixel * channels;
    if (!palette.empty()) return palette[sample(first)];
    const uint16_t alpha = channels % 2 == 0 ? sample(first + channels - 1) : brightest();
    const int64_t step = channels < 3 ? 0 : 1;
    return {sample(first), sample(first + step), sample(first + 2 * step), alpha};
  }

  /// Refuses a size beyond the caller's limit, or beyond what a file of this length could describe.
  void check_size(int64_t max_pixels, bool file_is_long_enough) const {
    if (!file_is_long_enough) {
      fail("it is truncated or damaged: it is too short for the ", width, " x ", height,
           " pixels that it claims");
    }
    if (pixels() > max_pixels) {
      fail("it has ", width, " x ", height, " pixels, more than the limit of ", max_pixels,
           "; shrink it, or raise max_pixels");
    }
  }
};

Raster decode_png(std::string_view file, int64_t max_pixels);
Raster decode_jpeg(std::string_view file, int64_t max_pixels);
/// Takes 8-bit samples and no palette.
std::string encode_png(const Raster& raster);

/// The orientation that EXIF data gives, from its TIFF header on; 1 if it gives none or is damaged.
int exif_orientation(std::string_view exif);
void turn_upright(Raster& raster);

}  // namespace weft::detail
