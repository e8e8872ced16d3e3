#include <weft/core/ops.h>
#include <weft/io/image.h>
#include <weft/io/safetensors.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// The classes are noise whose left half is brighter, and noise whose right half is.
class ClassifierExample : public ProgramTest {
 protected:
  static Tensor picture(int64_t label, int64_t seed, int64_t side) {
    const Tensor bright = (arange(side) < side / 2) == (label == 0);
    return cast(random::uniform(random::key(seed), {side, side}, 0, 100) + 150 * cast(bright, DType::f32),
                DType::u8);
  }

  void add_class(const std::string& folder, int64_t label, int64_t count) {
    fs::create_directories(in_folder(folder));
    for (int64_t i = 0; i < count; ++i) {
      io::save_png(in_folder(folder) / (std::to_string(i) + ".png"),
                   picture(label, ++seed_, 8 + 10 * (i % 3)));
    }
  }

  /// `x` is u8, and no axis is longer than 255.
  void write_idx(const std::string& name, const Tensor& x) const {
    std::string bytes{0, 0, 8, static_cast<char>(x.rank())};
    for (const int64_t size : x.shape()) bytes += {0, 0, 0, static_cast<char>(size)};
    for (const uint8_t element : x.to_vector<uint8_t>()) bytes += static_cast<char>(element);
    write(name, bytes);
  }

  void add_idx_files() {
    for (const std::string part : {"train", "t10k"}) {
      std::vector<Tensor> images(12);
      for (int i = 0; i < 12; ++i) images[i] = picture(i % 2, ++seed_, 10);
      write_idx(part + "-images-idx3-ubyte", stack(images));
      write_idx(part + "-labels.idx1-ubyte", cast(arange(12) & 1, DType::u8));
    }
  }

  Finished train(const std::string& arguments) const {
    return run(WEFT_CLASSIFIER, "--width 4 --size 10 --batch 5 --steps 60 --threads 1 --json " + arguments);
  }

 private:
  int64_t seed_ = 0;
};

TEST_F(ClassifierExample, LearnsFromMnistFiles) {
  add_idx_files();
  EXPECT_EQ(train("--data .").figures()["accuracy"], 1.0);
  EXPECT_EQ(train("--data . --device reference").figures()["accuracy"], 1.0);

  // The score follows the test labels, in the short last batch too.
  write_idx("t10k-labels.idx1-ubyte", tensor<uint8_t>({0, 1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 0}));
  EXPECT_EQ(train("--data .").figures()["accuracy"], 0.75);

  write_idx("t10k-labels.idx1-ubyte", zeros({11}, DType::u8));
  EXPECT_THAT(train("--data ."), failed_with(1, "t10k-labels.idx1-ubyte", "u8[11]", "12 images"));
  fs::remove(in_folder("t10k-images-idx3-ubyte"));
  EXPECT_THAT(train("--data ."), failed_with(1, "no './t10k-images-idx3-ubyte'"));
}

TEST_F(ClassifierExample, LearnsFromAFolderPerClass) {
  add_class("photos/bus", 0, 10);
  add_class("photos/train", 1, 7);
  add_class("photos/train/2024", 1, 3);
  add_class("photos/.thumbnails", 1, 1);
  write("photos/bus/.DS_Store", "no image");

  const Finished finished = train("--data photos");

  EXPECT_THAT(finished.out, HasSubstr("16 training and 4 test images of [10, 10, 1], in 2 classes"));
  EXPECT_EQ(finished.figures()["accuracy"], 1.0);
  EXPECT_EQ(io::load_safetensors_metadata(in_folder("out/classifier/model.safetensors")).at("class_1"),
            "train");
}

TEST_F(ClassifierExample, MatchesTestFoldersByName) {
  add_class("photos/Train/left", 0, 6);
  add_class("photos/Train/right", 1, 6);
  add_class("photos/val/right", 1, 3);
  const Finished finished = train("--data photos");
  EXPECT_THAT(finished.out, HasSubstr("12 training and 3 test images"));
  EXPECT_EQ(finished.figures()["accuracy"], 1.0);

  write("photos/Train/left/3.png", "<html>");
  EXPECT_THAT(train("--data photos"), failed_with(1, "photos/Train/left/3.png", "web page"));
  add_class("photos/val/up", 0, 1);
  EXPECT_THAT(train("--data photos"), failed_with(1, "photos/val/up/0.png", "no folder to train on"));
  EXPECT_THAT(train("--data photos/val/up"), failed_with(1, "one for each class"));
  EXPECT_THAT(train("--data absent"), failed_with(1, "no folder 'absent'"));
}

TEST_F(ClassifierExample, ResumesAsIfItHadNeverStopped) {
  add_idx_files();
  ASSERT_EQ(train("--data . --save-every 35 --out run").status, 0);
  const std::string weights = read("run/model.safetensors");
  const std::vector<fs::path> checkpoints(fs::directory_iterator(in_folder("run/checkpoints")), {});
  fs::remove(std::ranges::max(checkpoints));

  EXPECT_THAT(train("--data . --out run --resume").out, HasSubstr("resumed after step 35"));
  EXPECT_TRUE(read("run/model.safetensors") == weights);
}

}  // namespace
}  // namespace weft::test
