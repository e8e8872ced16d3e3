#include "support/images/class_folders.h"

#include <weft/core/ops.h>
#include <weft/core/ops/pooling.h>
#include <weft/core/ops/resize.h>
#include <weft/io/image.h>
#include <weft/io/progress.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iostream>
#include <map>

#include "support/images/colors.h"

namespace support {
namespace {

namespace fs = std::filesystem;
using namespace weft;
using detail::concat;

/// The paths of each class's images, by the name of the class.
using ClassFiles = std::map<std::string, std::vector<std::string>>;

/// Sorted, and without those that editors and archivers leave behind.
std::vector<fs::path> subfolders_of(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail("there is no folder '", folder.string(), "'");
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX" && entry.is_directory()) folders.push_back(entry.path());
  }
  std::ranges::sort(folders);
  return folders;
}

/// The subfolder that has the first of `names` to be there, in any case.
std::optional<std::string> find_subfolder(const fs::path& folder,
                                          std::initializer_list<std::string_view> names) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const std::string_view name : names) {
    for (const fs::path& subfolder : subfolders_of(folder)) {
      if (std::ranges::equal(subfolder.filename().string(), name, {}, lower)) return subfolder;
    }
  }
  return std::nullopt;
}

/// At any depth.
std::vector<std::string> images_under(const fs::path& folder) {
  std::vector<std::string> paths = io::list_images(folder);
  for (const fs::path& subfolder : subfolders_of(folder)) {
    // A link could lead back up.
    if (!fs::is_symlink(subfolder)) std::ranges::move(images_under(subfolder), std::back_inserter(paths));
  }
  return paths;
}

ClassFiles list_classes(const std::string& folder) {
  ClassFiles classes;
  for (const fs::path& subfolder : subfolders_of(folder)) {
    std::vector<std::string> paths = images_under(subfolder);
    if (paths.empty()) {
      std::cerr << concat("note: '", subfolder.string(), "' holds no image, and is not a class\n");
    } else {
      classes.emplace(subfolder.filename(), std::move(paths));
    }
  }
  if (classes.empty()) fail("'", folder, "' holds no folder of PNG or JPEG images; make one for each class");
  return classes;
}

/// Takes every fifth image of each class, counting back from the last, but never its only one.
ClassFiles hold_out(ClassFiles& training) {
  ClassFiles test;
  for (auto& [name, paths] : training) {
    std::vector<std::string> kept;
    for (size_t i = 0; i < paths.size(); ++i) {
      const bool is_held_out = i > 0 && (paths.size() - 1 - i) % 5 == 0;
      (is_held_out ? test[name] : kept).push_back(paths[i]);
    }
    paths = std::move(kept);
  }
  return test;
}

/// u8[size, size, 3].
Tensor read_resized(const std::string& path, int64_t size) {
  const Tensor image = expand_dims(io::load_image(path, {.channels = 3}), 0);
  // Interpolating alone would look at only a few of a large image's pixels.
  const Shape block{std::max<int64_t>(image.shape(1) / size, 1), std::max<int64_t>(image.shape(2) / size, 1)};
  return cast(round(resize_bilinear(avg_pool(image, block), size)[0] * 255), DType::u8);
}

LabelledImages read_images(const std::string& purpose, const ClassFiles& files,
                           const std::vector<std::string>& classes, int64_t size) {
  std::vector<std::string> paths;
  std::vector<int32_t> labels;
  for (const auto& [name, own_paths] : files) {
    const auto found = std::ranges::find(classes, name);
    if (found == classes.end()) {
      fail("'", own_paths.front(), "' is of the class '", name, "', which has no folder to train on");
    }
    paths.insert(paths.end(), own_paths.begin(), own_paths.end());
    labels.resize(paths.size(), static_cast<int32_t>(found - classes.begin()));
  }

  io::Progress progress(concat("reading ", purpose, " images"), std::ssize(paths));
  const Tensor images =
      from_bytes({std::ssize(paths), size, size, 3}, DType::u8, [&](std::span<std::byte> all) {
        const size_t bytes = all.size() / paths.size();
        for (size_t i = 0; i < paths.size(); ++i, progress.advance()) {
          read_resized(paths[i], size).copy_bytes_to(all.subspan(i * bytes, bytes));
        }
      });
  return {images, tensor(labels)};
}

}  // namespace

ClassificationData read_class_folders(const std::string& folder, std::optional<std::string> test_folder,
                                      int64_t size) {
  // "train" may also be the name of a class, beside "bus" and "car".
  std::optional<std::string> split = find_subfolder(folder, {"train", "training"});
  if (split && subfolders_of(*split).size() < 2) split.reset();
  if (split && !test_folder)
    test_folder = find_subfolder(folder, {"test", "testing", "val", "valid", "validation"});
  const std::string training_folder = split.value_or(folder);

  ClassFiles training = list_classes(training_folder);
  if (training.size() < 2) {
    fail("'", training_folder, "' holds only the class '", training.begin()->first,
         "'; give a folder that holds a folder for each of two classes or more");
  }
  const ClassFiles test = test_folder ? list_classes(*test_folder) : hold_out(training);
  if (test.empty()) fail("'", folder, "' has one image per class, which leaves none to test on; give --eval");

  ClassificationData data{
      .description = concat(training_folder, ", testing on ",
                            test_folder.value_or("every fifth image of each class, as there is no --eval"))};
  for (const auto& [name, paths] : training) data.classes.push_back(name);
  data.test = read_images("test", test, data.classes, size);
  data.training = read_images("training", training, data.classes, size);
  if (!has_color(data.training.images)) {
    for (Tensor* images : {&data.training.images, &data.test.images}) {
      *images = cast(round(mean(*images, -1, /*keepdims=*/true)), DType::u8);
    }
  }
  return data;
}

}  // namespace support
