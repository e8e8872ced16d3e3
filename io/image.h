#pragma once

#include <weft/core/tensor.h>
#include <weft/io/file_path.h>

#include <cstdint>
#include <string>
#include <vector>

// PNG and JPEG. Link `weft::images` to use these. A file's contents decide its format, not its name.
namespace weft::io {

struct ImageOptions {
  /// 1 for grey, 2 for grey and alpha, 3 for RGB and 4 for RGBA. With 0 it is what the file has, a palette
  /// and CMYK counting as RGB. Unwanted alpha is dropped, and colour becomes grey by ITU-R BT.601's weights.
  int64_t channels = 0;
  /// f32 from 0 to 1, which keeps all 16 bits of a deep PNG, or u8.
  DType dtype = DType::f32;
  /// Turns the image upright as its EXIF orientation says, the way that viewers show it.
  bool upright = true;
  /// A larger image is an error, found before any memory is set aside for it.
  int64_t max_pixels = int64_t{1} << 28;
};

/// [height, width, channels] on the default device. Gamma and colour profiles are not applied.
Tensor load_image(const FilePath& path, const ImageOptions& options = {});

/// As in `ImageOptions`.
struct MaskOptions {
  bool upright = true;
  int64_t max_pixels = ImageOptions().max_pixels;
};

/// What `load_mask` adds to a colour's 0xRRGGBB, which keeps it apart from every grey.
inline constexpr int32_t kMaskColor = 1 << 24;

/// The labels in a PNG, as i32[height, width] on the default device. A pixel's label is its index in a
/// palette that has colours; or else its grey level, up to 255 or 65535; or else `kMaskColor` plus its
/// colour. Where an alpha channel is 0, the label is 0.
Tensor load_mask(const FilePath& path, const MaskOptions& options = {});

/// Writes [height, width], or [height, width, channels] with 1 to 4 channels, at 8 bits. `image` is u8, bool,
/// or floats, which are held to [0, 1]. A save that fails leaves the earlier file as it was.
void save_png(const FilePath& path, const Tensor& image);

/// The paths of the images in `folder`, sorted. Hidden files, other files and subfolders are passed over.
/// TIFF and the like are listed although they cannot be loaded, so that no data goes missing unnoticed.
std::vector<std::string> list_images(const FilePath& folder);

}  // namespace weft::io
