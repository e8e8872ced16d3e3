#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/stored_array.h>
#include <weft/io/image.h>
#include <weft/io/images/raster.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

namespace weft::io {
namespace {

using detail::Color;
using detail::Raster;

enum class Accept : uint8_t { any_image, lossless_only };

Raster read_raster(const std::string& path, Accept accept, bool upright, int64_t max_pixels) {
  const detail::InputFile file(path);
  const std::string start = file.read_text(0, std::min<int64_t>(file.size(), 16));
  const bool is_jpeg = start.starts_with("\xff\xd8\xff");
  if (!is_jpeg && !start.starts_with("\x89PNG")) {
    detail::fail_wrong_format(start, accept == Accept::any_image ? "a PNG or JPEG" : "a PNG");
  }
  if (is_jpeg && accept == Accept::lossless_only) {
    fail("it is a JPEG, whose compression blurs labels into each other; save masks as PNG");
  }
  Raster raster =
      (is_jpeg ? detail::decode_jpeg : detail::decode_png)(file.read_text(0, file.size()), max_pixels);
  if (upright) detail::turn_upright(raster);
  return raster;
}

int64_t stored_channels(const Raster& raster) {
  if (raster.palette.empty()) return raster.channels;
  return std::ranges::all_of(raster.palette, [](const Color& color) { return color[3] == 0xFF; }) ? 3 : 4;
}

/// The weights add up to 2^16, so a grey keeps its level exactly.
uint16_t luma(const Color& color) {
  return (uint64_t{19595} * color[0] + uint64_t{38470} * color[1] + uint64_t{7471} * color[2] + 32768) >> 16;
}

template <class T>
Tensor image_of(const Raster& raster, int64_t channels) {
  const auto scaled = [brightest = raster.brightest()](uint16_t sample) -> T {
    if constexpr (std::same_as<T, float>) {
      return static_cast<float>(sample) / static_cast<float>(brightest);
    } else {
      return brightest == 0xFF ? sample : (sample + 128) / 257;
    }
  };
  return from_bytes({raster.height, raster.width, channels}, dtype_of<T>, [&](std::span<std::byte> bytes) {
    T* out = reinterpret_cast<T*>(bytes.data());
    if (raster.palette.empty() && channels == raster.channels) {
      for (int64_t i = 0, count = raster.pixels() * channels; i < count; ++i)
        out[i] = scaled(raster.sample(i));
      return;
    }
    for (int64_t pixel = 0; pixel < raster.pixels(); ++pixel) {
      const Color color = raster.color(pixel);
      if (channels < 3) {
        *out++ = scaled(luma(color));
      } else {
        out = std::transform(color.begin(), color.begin() + 3, out, scaled);
      }
      if (channels % 2 == 0) *out++ = scaled(color[3]);
    }
  });
}

bool is_grey(const Color& color) { return color[0] == color[1] && color[1] == color[2]; }

/// PNG optimisers turn a grey image into a palette of greys, in an order that differs from file to file. Its
/// indices mean nothing, unless they tell apart what the greys do not.
bool indices_are_labels(const Raster& raster) {
  if (!std::ranges::all_of(raster.palette, is_grey)) return true;
  std::array<bool, 256> used{};
  for (const uint8_t index : raster.bytes) used[index] = true;
  std::set<uint16_t> levels;
  for (size_t index = 0; index < raster.palette.size(); ++index) {
    if (used[index] && !levels.insert(raster.palette[index][0]).second) return true;
  }
  return false;
}

Tensor mask_of(const Raster& raster) {
  const bool by_index = !raster.palette.empty() && indices_are_labels(raster);
  // A single transparent colour is only a way to show a mask, so it must not merge two labels.
  const bool has_alpha = raster.palette.empty() && !raster.has_color_key;
  const auto label_of = [&](int64_t pixel) -> int32_t {
    if (by_index) return raster.bytes[pixel];
    const Color color = raster.color(pixel);
    if (has_alpha && color[3] == 0) return 0;
    if (is_grey(color)) return color[0];
    const int shift = raster.sample_bytes == 1 ? 0 : 8;
    return kMaskColor + (color[0] >> shift << 16) + (color[1] >> shift << 8) + (color[2] >> shift);
  };
  return from_bytes({raster.height, raster.width}, DType::i32, [&](std::span<std::byte> bytes) {
    auto* labels = reinterpret_cast<int32_t*>(bytes.data());
    for (int64_t pixel = 0; pixel < raster.pixels(); ++pixel) labels[pixel] = label_of(pixel);
  });
}

Raster raster_of(const Tensor& image) {
  const int64_t channels = image.rank() == 3 ? image.shape(2) : 1;
  if (image.rank() < 2 || image.rank() > 3 || channels > 4 || image.size() == 0) {
    fail("the tensor has shape ", image.shape(), ", but must be [height, width] or [height, width, 1 to 4]");
  }
  if (is_integer(image.dtype()) && image.dtype() != DType::u8) {
    fail("the tensor is ", image.dtype(), "; cast it to u8, or to floats from 0 to 1");
  }
  const Tensor levels = image.dtype() == DType::u8 ? image : round(cast(image, DType::f32) * 255);
  return {.height = image.shape(0),
          .width = image.shape(1),
          .channels = channels,
          .bytes = cast(levels, DType::u8).to_vector<uint8_t>()};
}

bool is_image_name(const std::filesystem::path& name) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".heic", ".avif"});
  std::string extension = name.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return !name.string().starts_with('.') && std::ranges::find(kExtensions, extension) != kExtensions.end();
}

}  // namespace

Tensor load_image(const FilePath& path, const ImageOptions& options) {
  if (options.channels < 0 || options.channels > 4) {
    fail("load_image: cannot give ", options.channels, " channels; ask for 1 to 4, or 0 for the file's own");
  }
  if (options.dtype != DType::f32 && options.dtype != DType::u8) {
    fail("load_image: cannot give ", options.dtype, "; ask for f32 or u8");
  }
  return detail::naming_file("load_image: cannot read", path, [&] {
    const Raster raster = read_raster(path.string(), Accept::any_image, options.upright, options.max_pixels);
    const int64_t channels = options.channels == 0 ? stored_channels(raster) : options.channels;
    return options.dtype == DType::u8 ? image_of<uint8_t>(raster, channels)
                                      : image_of<float>(raster, channels);
  });
}

Tensor load_mask(const FilePath& path, const MaskOptions& options) {
  return detail::naming_file("load_mask: cannot read", path, [&] {
    return mask_of(read_raster(path.string(), Accept::lossless_only, options.upright, options.max_pixels));
  });
}

void save_png(const FilePath& path, const Tensor& image) {
  detail::naming_file("save_png: cannot write", path, [&] {
    const std::string bytes = detail::encode_png(raster_of(image));
    detail::AtomicFile file(path.string());
    file.write(std::as_bytes(std::span(bytes)));
    file.commit();
  });
}

std::vector<std::string> list_images(const FilePath& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder.string(), error); !error && entry != end(entry);
       entry.increment(error)) {
    std::error_code broken_link;  // listed, so that loading it says what is wrong
    if (is_image_name(entry->path().filename()) && !entry->is_directory(broken_link)) {
      paths.push_back(entry->path());
    }
  }
  if (error) fail("list_images: cannot list \"", folder.string(), "\": ", error.message());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace weft::io
