#include <weft/io/detail/stored_array.h>
#include <weft/io/images/codec_errors.h>
#include <weft/io/images/raster.h>

#include <png.h>

#include <algorithm>
#include <bit>
#include <new>

namespace weft::detail {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view file) : file_bytes_(std::ssize(file)), rest_(file) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Raster read(int64_t max_pixels) {
    Raster raster;
    errors_.guard([&] {
      read_header(raster, max_pixels);
      read_rows(raster);
      png_read_end(png_, info_);
    });
    if (!raster.palette.empty() && std::ranges::max(raster.bytes) >= raster.palette.size()) {
      fail("it is damaged: a pixel names a colour beyond its palette of ", raster.palette.size());
    }
    png_uint_32 length = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &length, &exif) != 0) {
      raster.orientation = exif_orientation({reinterpret_cast<const char*>(exif), length});
    }
    return raster;
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->errors_.escape("it is damaged: ", message);
  }
  static void on_read(png_structp png, png_bytep destination, size_t count) {
    auto& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    if (count > reader.rest_.size()) reader.errors_.escape("it is truncated");
    reader.rest_.remove_prefix(reader.rest_.copy(reinterpret_cast<char*>(destination), count));
  }

  void read_header(Raster& raster, int64_t max_pixels) {
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // check_size says more
    // Of the optional chunks only transparency and EXIF matter, and compressed text could be huge.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"),
                                1);
    png_read_info(png_, info_);
    raster.height = png_get_image_height(png_, info_);
    raster.width = png_get_image_width(png_, info_);
    const int64_t pixel_bits = png_get_bit_depth(png_, info_) * png_get_channels(png_, info_);
    raster.check_size(max_pixels, raster.pixels() <= file_bytes_ * kBestDeflateRatio * 8 / pixel_bits);

    if (png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE) {
      png_set_packing(png_);
      read_palette(raster);
    } else {
      raster.has_color_key = png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
      png_set_expand(png_);  // few bits to 8, and a transparent colour to alpha
    }
    if constexpr (std::endian::native == std::endian::little) png_set_swap(png_);
    passes_ = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    raster.channels = png_get_channels(png_, info_);
    raster.sample_bytes = png_get_bit_depth(png_, info_) / 8;
  }

  void read_palette(Raster& raster) const {
    png_colorp colors = nullptr;
    png_bytep alphas = nullptr;
    int color_count = 0;
    int alpha_count = 0;
    png_get_PLTE(png_, info_, &colors, &color_count);
    png_get_tRNS(png_, info_, &alphas, &alpha_count, nullptr);
    for (int i = 0; i < color_count; ++i) {
      const uint16_t alpha = i < alpha_count ? alphas[i] : 0xFF;
      raster.palette.push_back({colors[i].red, colors[i].green, colors[i].blue, alpha});
    }
  }

  void read_rows(Raster& raster) const {
    const int64_t row_bytes = raster.width * raster.pixel_bytes();
    for (int pass = 0; pass < passes_; ++pass) {
      for (int64_t row = 0; row < raster.height; ++row) {
        // Memory grows with the rows that really arrive.
        if (pass == 0) raster.bytes.resize((row + 1) * row_bytes);
        png_read_row(png_, &raster.bytes[row * row_bytes], nullptr);
      }
    }
  }

  int64_t file_bytes_;
  std::string_view rest_;
  CodecErrors errors_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  int passes_ = 1;
};

}  // namespace

Raster decode_png(std::string_view file, int64_t max_pixels) { return PngReader(file).read(max_pixels); }

std::string encode_png(const Raster& raster) {
  constexpr std::array<png_uint_32, 4> kFormats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                PNG_FORMAT_RGBA};
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(raster.width),
                  .height = static_cast<png_uint_32>(raster.height),
                  .format = kFormats.at(raster.channels - 1)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, raster.bytes.data(), 0, nullptr) == 0) {
    fail("libpng refused it: ", static_cast<const char*>(image.message));
  }
  file.resize(size);
  return file;
}

}  // namespace weft::detail
