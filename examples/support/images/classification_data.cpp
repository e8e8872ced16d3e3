#include "support/images/classification_data.h"

#include <weft/core/ops.h>
#include <weft/io/idx.h>

#include <algorithm>
#include <filesystem>

#include "support/images/class_folders.h"
#include "support/images/shapes.h"

namespace support {
namespace {

namespace fs = std::filesystem;
using namespace weft;
using detail::concat;

constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";
constexpr int64_t kMostIdxClasses = 1 << 16;

// MNIST's files ---------------------------------------------------------------------------------------

/// `stem` is such as "train-images". Unpacking leaves a dot in the name with some programs, and a folder
/// around the file with others.
std::optional<std::string> find_idx(const fs::path& folder, const std::string& stem, int rank) {
  for (const char separator : {'-', '.'}) {
    const std::string name = concat(stem, separator, "idx", rank, "-ubyte");
    for (const fs::path& path : {folder / name, folder / (name + ".gz"), folder / name / name}) {
      if (fs::is_regular_file(path)) return path;
    }
  }
  return std::nullopt;
}

std::string require_idx(const fs::path& folder, const std::string& stem, int rank) {
  const std::optional<std::string> path = find_idx(folder, stem, rank);
  if (!path) fail("there is no '", (folder / stem).string(), "-idx", rank, "-ubyte', gzipped or not");
  return *path;
}

LabelledImages read_idx_pair(const fs::path& folder, const std::string& part) {
  const std::string images_path = require_idx(folder, part + "-images", 3);
  const std::string labels_path = require_idx(folder, part + "-labels", 1);
  const Tensor images = io::load_idx(images_path);
  const Tensor labels = io::load_idx(labels_path);
  if (images.dtype() != DType::u8 || images.rank() != 3 || images.size() == 0) {
    fail("'", images_path, "' holds ", images.dtype(), images.shape(), ", not u8[images, height, width]");
  }
  if (!is_integer(labels.dtype()) || labels.shape() != Shape{images.shape(0)}) {
    fail("'", labels_path, "' holds ", labels.dtype(), labels.shape(), ", not one integer for each of the ",
         images.shape(0), " images in '", images_path, "'");
  }
  if (min(labels).item<int64_t>() < 0 || max(labels).item<int64_t>() >= kMostIdxClasses) {
    fail("'", labels_path, "' holds a label outside [0, ", kMostIdxClasses, ")");
  }
  return {expand_dims(images, -1), cast(labels, DType::i32)};
}

ClassificationData read_idx_files(const fs::path& folder, const fs::path& test_folder) {
  ClassificationData data{.description = folder,
                          .training = read_idx_pair(folder, "train"),
                          .test = read_idx_pair(test_folder, "t10k")};
  if (data.test.images.shape().slice(1) != data.training.images.shape().slice(1)) {
    fail("the images in '", require_idx(test_folder, "t10k-images", 3), "' are ",
         data.test.images.shape().slice(1, 3), ", but those for training are ",
         data.training.images.shape().slice(1, 3));
  }
  const auto highest = max(concatenate({data.training.labels, data.test.labels})).item<int64_t>();
  for (int64_t label = 0; label <= highest; ++label) data.classes.push_back(std::to_string(label));
  return data;
}

// Shapes ----------------------------------------------------------------------------------------------

LabelledImages generate(int32_t count, uint64_t seed) {
  constexpr int64_t kSize = 28;
  std::vector<Tensor> images;
  std::vector<int32_t> kinds;
  for (int32_t index = 0; index < count; ++index) {
    const int32_t& kind = kinds.emplace_back(index % kShapeNames.size());
    const Tensor image = draw_shapes(random::fold_in(random::key(seed), index), kSize, {&kind, 1}).image;
    images.push_back(cast(round(image * 255), DType::u8));
  }
  return {stack(images), tensor(kinds)};
}

ClassificationData generate_shapes() {
  return {.description = concat("generated shapes, as there is no --data and no ", kFashionMnist,
                                " (Debian's package dataset-fashion-mnist)"),
          .training = generate(3000, /*seed=*/0),
          .test = generate(300, /*seed=*/1),
          .classes = {kShapeNames.begin(), kShapeNames.end()}};
}

}  // namespace

void add_classification_flags(CommandLine& flags, ClassificationSource& source) {
  flags.path("--data", "DIR", source.data,
             "Holds MNIST's four files, a folder of images per class, or train/ and test/ with such folders "
             "(default: Fashion-MNIST if it is installed, or else generated shapes)");
  flags.path("--eval", "DIR", source.eval,
             "A folder per class to test on (default: test/, or else every fifth image of each class)");
  flags.integer("--size", source.size, "Side of the square that images in folders are resized to", {1, 1024});
}

ClassificationData read_classification_data(const ClassificationSource& source) {
  const DeviceScope host(Device::cpu());
  if (!source.data) {
    if (source.eval) fail("--eval needs --data, the folder to train on");
    return fs::is_directory(kFashionMnist) ? read_idx_files(kFashionMnist, kFashionMnist) : generate_shapes();
  }
  const fs::path folder = *source.data;
  if (find_idx(folder, "train-images", 3) || find_idx(folder, "train-labels", 1)) {
    return read_idx_files(folder, source.eval.value_or(folder));
  }
  return read_class_folders(folder, source.eval, source.size);
}

}  // namespace support
