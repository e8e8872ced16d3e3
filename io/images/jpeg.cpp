#include <weft/io/images/codec_errors.h>
#include <weft/io/images/raster.h>

// clang-format off: each of these needs the one before it.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace weft::detail {
namespace {

using namespace std::string_view_literals;

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int64_t kMostPixelsPerByte = 64 * 8;  // Huffman coding spends a bit or more on each 8 x 8 block
constexpr int kMostScans = 500;                 // encoders write about ten, and each costs a pass

/// Adobe's programs, which wrote nearly all CMYK files, store how much of each ink is absent.
void convert_cmyk_to_rgb(Raster& raster, bool inverted) {
  const auto light = [&](int64_t index) {
    return inverted ? raster.bytes[index] : 255 - raster.bytes[index];
  };
  for (int64_t pixel = 0; pixel < raster.pixels(); ++pixel) {
    const int unblackened = light(4 * pixel + 3);
    for (int64_t channel = 0; channel < 3; ++channel) {
      raster.bytes[3 * pixel + channel] = (light(4 * pixel + channel) * unblackened + 127) / 255;
    }
  }
  raster.channels = 3;
  raster.bytes.resize(3 * raster.pixels());
}

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&handlers_);
    jpeg_.client_data = this;
    handlers_.error_exit = on_error;
    handlers_.emit_message = on_message;
    monitor_.progress_monitor = on_progress;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Raster read(std::string_view file, int64_t max_pixels) {
    Raster raster;
    errors_.guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &monitor_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
      raster.height = jpeg_.image_height;
      raster.width = jpeg_.image_width;
      raster.orientation = orientation();
      raster.check_size(max_pixels,
                        jpeg_.arith_code != 0 || raster.pixels() <= std::ssize(file) * kMostPixelsPerByte);
      if (jpeg_.data_precision != 8) fail("it is a ", jpeg_.data_precision, "-bit JPEG; convert it to PNG");
      if (jpeg_.out_color_space == JCS_UNKNOWN)
        fail("its ", jpeg_.num_components, " channels are no colours");
      read_rows(raster);
    });
    if (raster.channels == 4) convert_cmyk_to_rgb(raster, jpeg_.saw_Adobe_marker != 0);
    return raster;
  }

 private:
  static JpegReader& reader_of(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  static void on_error(j_common_ptr jpeg) {
    if (jpeg->err->msg_code == JWRN_JPEG_EOF) reader_of(jpeg).errors_.escape("it is truncated");
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    reader_of(jpeg).errors_.escape("it is damaged: ", message.data());
  }
  /// libjpeg only warns of lost pixels, and fills them with grey. Cameras and editors cause the other
  /// warnings.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool is_harmless = level >= 0 || code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                             code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (!is_harmless) on_error(jpeg);
  }
  static void on_progress(j_common_ptr jpeg) {
    JpegReader& reader = reader_of(jpeg);
    if (reader.jpeg_.input_scan_number > kMostScans)
      reader.errors_.escape("it is damaged: its scans do not end");
  }

  int orientation() const {
    constexpr std::string_view kMark = "Exif\0\0"sv;
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kMark)) return exif_orientation(data.substr(kMark.size()));
    }
    return 1;
  }

  void read_rows(Raster& raster) {
    jpeg_start_decompress(&jpeg_);
    raster.channels = jpeg_.output_components;
    const int64_t row_bytes = raster.width * raster.channels;
    for (int64_t row = 0; row < raster.height; ++row) {
      raster.bytes.resize((row + 1) * row_bytes);  // memory grows with the rows that really arrive
      JSAMPROW samples = &raster.bytes[row * row_bytes];
      jpeg_read_scanlines(&jpeg_, &samples, 1);
    }
    jpeg_finish_decompress(&jpeg_);
  }

  CodecErrors errors_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr handlers_{};
  jpeg_progress_mgr monitor_{};
};

}  // namespace

Raster decode_jpeg(std::string_view file, int64_t max_pixels) { return JpegReader().read(file, max_pixels); }

}  // namespace weft::detail
