#include <weft/core/ops.h>
#include <weft/io/image.h>
#include <weft/io/npy.h>

#include <zlib.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using namespace std::string_literals;

Tensor expected(const std::string& name) { return io::load_npy(fixture("expected/" + name + ".npy")); }

Tensor load_bytes(const std::string& name, int64_t channels = 0) {
  return io::load_image(fixture("images/" + name), {.channels = channels, .dtype = DType::u8});
}

class Image : public InTemporaryFolder {
 protected:
  Tensor load(std::string_view bytes, const io::ImageOptions& options = {}) const {
    write(bytes);
    return io::load_image(file, options);
  }

  const std::string png = contents_of(fixture("images/rgb.png"));
  const std::string jpeg = contents_of(fixture("images/progressive.jpg"));
};

TEST_F(Image, EveryKindOfFileLooksAsItDoesInPillow) {
  const std::vector<std::string> paths = io::list_images(fixture("images"));
  ASSERT_EQ(paths.size(), 23);
  for (const std::filesystem::path path : paths) {
    const Tensor levels = expected(path.filename());
    const Tensor scaled = cast(levels, DType::f32) / (levels.dtype() == DType::u8 ? 255 : 65535);
    // Releases of libjpeg may round differently by one level.
    const double slack = path.extension() == ".jpg" ? 1.01 / 255 : 1e-7;
    EXPECT_THAT(io::load_image(path), IsClose(scaled, Tolerance{slack})) << path;
  }
}

TEST_F(Image, ConvertsChannelsAndDepth) {
  EXPECT_THAT(load_bytes("rgba.png", 1), IsExactly(expected("l.png")));
  EXPECT_THAT(load_bytes("rgba.png", 2), IsExactly(expected("la.png")));
  EXPECT_THAT(load_bytes("rgba.png", 3), IsExactly(expected("rgb.png")));
  const Tensor grey = expected("l.png");
  EXPECT_THAT(load_bytes("l.png", 4), IsExactly(concatenate({grey, grey, grey, full_like(grey, 255)}, -1)));
  EXPECT_THAT(load_bytes("deep_rgba.png"),
              IsExactly(cast(round(expected("deep_rgba.png") / 257), DType::u8)));
  EXPECT_THAT(io::load_image(fixture("images/turned_6.jpg"), {.upright = false}),
              HasType(DType::f32, {5, 7, 1}));
  EXPECT_ERROR(load(png, {.channels = 5}), "5 channels");
  EXPECT_ERROR(load(png, {.dtype = DType::i32}), "i32");
}

TEST_F(Image, MasksGiveTheirLabels) {
  const std::vector<std::pair<std::string, double>> files{{"one_bit", 255},
                                                          {"white_key", 255},
                                                          {"deep", 300},
                                                          {"colors", 1},
                                                          {"reordered_greys", 255},
                                                          {"black_palette", 1},
                                                          {"blue_layer", io::kMaskColor + 0x0000FF}};
  for (const auto& [name, label] : files) {
    EXPECT_THAT(io::load_mask(fixture("masks/" + name + ".png")),
                IsTensor(DType::i32, {2, 3}, {0, label, label, 0, 0, label}))
        << name;
  }
  EXPECT_ERROR(io::load_mask(fixture("images/grey.jpg")), "grey.jpg", "save masks as PNG");
}

TEST_F(Image, SavedPngLoadsBack) {
  for (const char* name : {"l.png", "la.png", "rgb.png", "rgba.png"}) {
    io::save_png(file, expected(name));
    EXPECT_THAT(io::load_image(file, {.dtype = DType::u8}), IsExactly(expected(name))) << name;
  }
  io::save_png(file, tensor<float>({-1, 0.2F, 1, 7}, {2, 2}));
  EXPECT_THAT(io::load_mask(file), HasValues({0, 51, 255, 255}));
  io::save_png(file, tensor<bool>({true, false}, {1, 2}));
  EXPECT_ERROR(io::save_png(file, ones({2, 2, 5})), "[2, 2, 5]");
  EXPECT_ERROR(io::save_png(file, ones({2, 2}, DType::i32)), "cast it to u8");
  EXPECT_THAT(io::load_mask(file), HasValues({255, 0}));
}

TEST_F(Image, EveryTruncationIsAnError) {
  for (const std::string& whole : {png, jpeg, contents_of(fixture("images/grey.jpg"))}) {
    for (size_t size = 8; size < whole.size(); ++size) {
      EXPECT_ERROR(load(whole.substr(0, size)), file.native(), "truncated") << size;
    }
  }
}

TEST_F(Image, EveryDamagedByteOfAPngIsAnError) {
  // The last four are the checksum of the empty end chunk, which guards nothing.
  for (size_t place = 0; place < png.size() - 4; ++place) {
    std::string damaged = png;
    damaged[place] ^= 0x10;
    EXPECT_ERROR(load(damaged), file.native()) << place;
  }
}

TEST_F(Image, JpegThatLostPixelsIsAnErrorButTrailingDataIsNot) {
  const std::string whole = contents_of(fixture("images/rgb.jpg"));
  EXPECT_ERROR(load(whole.substr(0, whole.size() - 40) + "\xff\xd9"), "damaged");
  EXPECT_THAT(load(whole + "a phone's motion clip", {.dtype = DType::u8}), IsExactly(load_bytes("rgb.jpg")));
}

TEST_F(Image, RefusesAbsurdSizes) {
  // The header chunk's type starts at byte 12, the width and height at 16, and its checksum at 29.
  std::string huge_png = png;
  huge_png.replace(16, 8, "\x7f\xff\xff\xff\x7f\xff\xff\xff");
  const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(&huge_png[12]), 17);
  for (int i = 0; i < 4; ++i) huge_png[29 + i] = static_cast<char>(checksum >> (24 - 8 * i));
  EXPECT_ERROR(load(huge_png), "too short", "2147483647 x 2147483647");

  std::string huge_jpeg = jpeg;
  huge_jpeg.replace(jpeg.find("\xff\xc2") + 5, 4, "\x27\x10\x27\x10");
  EXPECT_ERROR(load(huge_jpeg), "too short", "10000 x 10000");

  // Padded, so that it is long enough for what it claims.
  huge_jpeg.replace(jpeg.find("\xff\xc2") + 5, 4, "\x40\x01\x40\x01");
  EXPECT_ERROR(load(huge_jpeg + std::string(1 << 20, '\0')), "16385 x 16385", "limit of 268435456");

  EXPECT_ERROR(load(png, {.max_pixels = 34}), "7 x 5", "max_pixels");
  EXPECT_ERROR(load(jpeg, {.max_pixels = 34}), "19 x 11", "max_pixels");
}

TEST_F(Image, NamesOtherFormats) {
  EXPECT_ERROR(load(""), file.native(), "empty");
  EXPECT_ERROR(load("II*\0\x08\0\0\0"s), "TIFF");
  EXPECT_ERROR(load("RIFF....WEBPVP8 "), "WebP");
  EXPECT_ERROR(load("version https://git-lfs"), "git lfs pull");
  EXPECT_ERROR(io::load_image(folder / "absent.png"), "absent.png", "No such file");
}

TEST_F(Image, ListingPassesOverStrayFiles) {
  for (const char* name : {"b.JPG", "a.png", "c.tif", ".DS_Store", "._a.png", "Thumbs.db", "notes.txt"}) {
    std::ofstream(folder / name) << "anything";
  }
  std::filesystem::create_directory(folder / "old.png");
  EXPECT_THAT(io::list_images(folder),
              testing::ElementsAre(folder / "a.png", folder / "b.JPG", folder / "c.tif"));
  EXPECT_ERROR(io::list_images(folder / "absent"), "absent", "No such file");
}

}  // namespace
}  // namespace weft::test
