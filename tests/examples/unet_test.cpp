#include <weft/core/ops.h>
#include <weft/core/ops/pooling.h>
#include <weft/io/image.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"
#include "support/images/mask_classes.h"
#include "support/images/tiles.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Pictures of noise, whose foreground is wherever they are bright.
class UnetExample : public ProgramTest {
 protected:
  UnetExample() {
    add("train", "a", {20, 24});
    add("train", "b", {13, 17});  // smaller than a crop
    add("test", "c d", {15, 21});
  }

  void add(const std::string& folder, const std::string& name, const Shape& shape) const {
    const Tensor foreground = random::bernoulli(random::key(name[0]), shape, 0.3);
    save(folder + "/images/" + name + ".png", where(foreground, 0.8, 0.2));
    save(folder + "/masks/" + name + ".png", foreground);
  }
  void save(const std::string& name, const Tensor& image) const {
    fs::create_directories(in_folder(name).parent_path());
    io::save_png(in_folder(name), image);
  }
  Finished train(const std::string& arguments = "--data train --eval test --steps 3") const {
    return run(WEFT_UNET,
               "--base 4 --depth 1 --crop 16 --learning-rate 0.02 --threads 1 --json " + arguments);
  }
};

TEST_F(UnetExample, LearnsAndDrawsWhatItScores) {
  const Finished finished = train("--data train --eval test --steps 80");

  ASSERT_EQ(finished.status, 0) << finished.err;
  const Tensor picture = io::load_image(in_folder("out/unet/predictions/c d.png"), {.channels = 1});
  ASSERT_EQ(picture.shape(), (Shape{15, 3 * 21 + 2 * 4, 1}));
  const auto panel = [&](int64_t index) { return picture[{Slice{}, Slice{25 * index, 25 * index + 21}}]; };
  const Tensor stretched = io::load_image(in_folder("test/images/c d.png")) / 0.8;
  EXPECT_THAT(panel(0), IsClose(stretched, Tolerance{0.5 / 255}));
  const Tensor mask = panel(1);
  const Tensor prediction = panel(2);
  EXPECT_THAT(mask, IsExactly(io::load_image(in_folder("test/masks/c d.png"))));
  const nlohmann::json figures = finished.figures();
  EXPECT_NEAR(figures["pixel_accuracy"], mean(mask == prediction).item<double>(), 1e-6);
  EXPECT_NEAR(figures["dice_1"], (2 * sum(mask * prediction) / sum(mask + prediction)).item<double>(), 1e-6);
  EXPECT_GT(figures["pixel_accuracy"], 0.95);  // calling everything background gives 0.7
}

TEST_F(UnetExample, ScoresAFinishedRunWhoseMetricsWereDeleted) {
  const nlohmann::json first = train().figures();
  ASSERT_TRUE(fs::remove(in_folder("out/unet/metrics.csv")));

  const Finished again = train("--data train --eval test --steps 3 --resume");

  ASSERT_EQ(again.status, 0) << again.err;
  EXPECT_EQ(again.figures()["pixel_accuracy"], first["pixel_accuracy"]);
}

TEST_F(UnetExample, GivesTheSameResultHoweverTheFilesWereSaved) {
  const nlohmann::json clean = train().figures();
  for (const char* name : {"train/masks/a.png", "test/masks/c d.png"}) {
    save(name, cast(io::load_mask(in_folder(name)) > 0, DType::u8));
  }
  save("train/images/a.png", io::load_image(in_folder("train/images/a.png"), {.channels = 4}));
  fs::rename(in_folder("train/masks/b.png"), in_folder("train/masks/b_mask.PNG"));
  for (const char* name : {"images/.DS_Store", "images/._a.png", "masks/Thumbs.db"}) {
    write(std::string("train/") + name, "no image");
  }

  const nlohmann::json untidy = train().figures();

  EXPECT_EQ(untidy["train_loss"], clean["train_loss"]);
  EXPECT_EQ(untidy["pixel_accuracy"], clean["pixel_accuracy"]);
}

TEST_F(UnetExample, NamesTheFileAtFault) {
  save("test/masks/c d.png", full({15, 21}, 7, DType::u8));
  EXPECT_THAT(train(), failed_with(1, "test/masks/c d.png", "label 7"));
  save("train/masks/b.png", zeros({17, 13}));
  EXPECT_THAT(train(), failed_with(1, "train/masks/b.png", "13 x 17", "train/images/b.png", "17 x 13"));
  write("train/images/a.png", read("train/images/a.png").substr(0, 60));
  EXPECT_THAT(train(), failed_with(1, "train/images/a.png", "truncated"));
  fs::remove(in_folder("train/masks/b.png"));
  EXPECT_THAT(train(), failed_with(1, "train/images/b.png", "has no mask"));
  write("train/images/a.jpg", "");
  EXPECT_THAT(train(), failed_with(1, "a.jpg", "a.png", "the same name"));
  EXPECT_THAT(train("--data train/images"), failed_with(1, "holds images/ and masks/"));
  EXPECT_FALSE(fs::exists(in_folder("out")));
}

TEST_F(UnetExample, SaysWhatItTrainsAndEvaluatesOn) {
  EXPECT_THAT(train("--steps 1").out, HasSubstr("generated shapes"));
  EXPECT_THAT(train("--steps 1 --data train").out,
              HasSubstr("training on 1 from train, evaluating on the last 1"));
  EXPECT_TRUE(fs::exists(in_folder("out/unet/predictions/b.png")));
}

TEST_F(UnetExample, ResumesAsIfItHadNeverStopped) {
  ASSERT_EQ(train("--data train --steps 5 --out whole").status, 0);
  ASSERT_EQ(train("--data train --steps 2 --out parts").status, 0);

  EXPECT_THAT(train("--data train --steps 5 --out parts --resume").out, HasSubstr("resumed after step 2"));
  EXPECT_TRUE(read("parts/model.safetensors") == read("whole/model.safetensors"));
}

TEST_F(UnetExample, RunsOnAnotherDevice) {
  const Finished finished = train("--data train --steps 1 --device reference");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_NEAR(finished.figures()["train_loss"], train("--data train --steps 1").figures()["train_loss"],
              1e-5);
}

support::MaskClasses classes_of(const std::vector<support::MaskLabels>& masks,
                                std::optional<int32_t> ignored_label = {}) {
  return {masks, ignored_label, /*most=*/4};
}

TEST(MaskClasses, MergesForegroundsOnlyIfNoMaskTellsThemApart) {
  const Tensor labels = tensor<int32_t>({0, 1, 255});
  EXPECT_THAT(classes_of({{"a", {0, 1}}, {"b", {0, 255}}}).classes_of(labels), HasValues({0, 1, 1}));
  EXPECT_THAT(classes_of({{"a", {0, 1, 255}}}).classes_of(labels), HasValues({0, 1, 2}));
  EXPECT_THAT(classes_of({{"a", {0, 1, 255}}}, 255).classes_of(labels), HasValues({0, 1, support::kIgnored}));
  EXPECT_THAT(classes_of({{"a", {1, 2}}, {"b", {255, io::kMaskColor + 0xFF00}}}).names(),
              ElementsAre("label 1", "label 2", "label 255", "colour #00ff00"));
  EXPECT_ERROR(classes_of({{"a", {0, 1}}}).require_known({"b.png", {0, 1, 255}}), "b.png", "label 255");
}

TEST(MaskClasses, RefusesTooFewAndTooMany) {
  EXPECT_ERROR(classes_of({{"a.png", {0}}}), "a.png", "only label 0");
  EXPECT_ERROR(classes_of({{"a.png", {0, 255}}, {"b.png", {0, 3, 90, 200}}}), "b.png", "smoothing");
}

TEST(Tiles, GiveWhatTheWholeImageWould) {
  const auto widen = [](const Tensor& x) {
    return max_pool(x[{new_axis}], 5, {.stride = 1, .padding = 2})[0];
  };
  const Tensor image = random::normal(random::key(0), {19, 16, 2});
  const Tensor tiled = support::predict_in_tiles(image, 8, 2, [&](const Tensor& tile) {
    EXPECT_LE(std::max(tile.shape(0), tile.shape(1)), 12);
    return widen(tile);
  });
  EXPECT_THAT(tiled, IsExactly(widen(image)));
}

}  // namespace
}  // namespace weft::test
