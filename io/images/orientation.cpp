#include <weft/io/images/raster.h>

#include <utility>

namespace weft::detail {

int exif_orientation(std::string_view exif) {
  // A TIFF header gives the byte order and the place of a table: a count, then entries of 12 bytes.
  constexpr int64_t kEntryBytes = 12;
  constexpr int64_t kOrientationTag = 0x0112;
  const bool is_big_endian = exif.starts_with("MM");
  const auto number = [&](int64_t offset, int64_t bytes) {
    int64_t value = 0;
    if (offset + bytes > std::ssize(exif)) return value;
    for (int64_t i = 0; i < bytes; ++i) {
      value = value << 8 | static_cast<uint8_t>(exif[offset + (is_big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };

  const int64_t table = number(4, 4);
  for (int64_t i = 0; i < number(table, 2); ++i) {
    const int64_t entry = table + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    constexpr int64_t kLongType = 4;
    const int64_t orientation = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

void turn_upright(Raster& raster) {
  const int orientation = std::exchange(raster.orientation, 1);
  if (orientation == 1) return;
  // How the stored rows and columns are read.
  const bool transposed = orientation >= 5;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;

  const int64_t pixel_bytes = raster.pixel_bytes();
  std::vector<uint8_t> turned(raster.bytes.size());
  for (int64_t row = 0; row < raster.height; ++row) {
    for (int64_t column = 0; column < raster.width; ++column) {
      const int64_t down = from_bottom ? raster.height - 1 - row : row;
      const int64_t across = from_right ? raster.width - 1 - column : column;
      const int64_t place = transposed ? across * raster.height + down : down * raster.width + across;
      std::memcpy(&turned[place * pixel_bytes], &raster.bytes[(row * raster.width + column) * pixel_bytes],
                  pixel_bytes);
    }
  }
  raster.bytes = std::move(turned);
  if (transposed) std::swap(raster.height, raster.width);
}

}  // namespace weft::detail
