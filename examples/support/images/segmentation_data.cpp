#include "support/images/segmentation_data.h"

#include <weft/core/ops.h>
#include <weft/io/image.h>
#include <weft/io/progress.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <limits>
#include <map>

#include "support/images/colors.h"
#include "support/images/mask_classes.h"

namespace support {
namespace {

namespace fs = std::filesystem;
using namespace weft;
using detail::concat;

// Folders ---------------------------------------------------------------------------------------------

struct FilePair {
  std::string name;
  std::string image;
  std::string mask;
};

/// Paths by file name, less the extension.
std::map<std::string, std::string> images_by_name(const fs::path& folder) {
  std::map<std::string, std::string> paths;
  for (const std::string& path : io::list_images(folder)) {
    if (const auto [earlier, is_new] = paths.emplace(fs::path(path).stem(), path); !is_new) {
      fail("'", earlier->second, "' and '", path,
           "' have the same name; images and masks are matched by name, ", "so rename or remove one");
    }
  }
  return paths;
}

std::vector<FilePair> match_files(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail("there is no folder '", folder.string(), "'");
  for (const char* part : {"images", "masks"}) {
    if (!fs::is_directory(folder / part)) {
      fail("there is no folder '", (folder / part).string(),
           "'; give a folder that holds images/ and masks/");
    }
  }
  std::map<std::string, std::string> masks = images_by_name(folder / "masks");
  std::vector<FilePair> pairs;
  for (const auto& [name, image] : images_by_name(folder / "images")) {
    const auto mask = masks.extract(masks.contains(name) ? name : name + "_mask");
    if (!mask) fail("'", image, "' has no mask; add '", (folder / "masks" / name).string(), ".png'");
    pairs.push_back({name, image, mask.mapped()});
  }
  if (pairs.empty()) fail("'", (folder / "images").string(), "' holds no PNG or JPEG image");
  for (const auto& [name, mask] : masks)
    std::cerr << concat("note: '", mask, "' has no image, and is not used\n");
  return pairs;
}

/// What a first reading of a folder's files shows.
struct Survey {
  std::vector<MaskLabels> masks;
  bool has_color = false;
  double brightest = 0;
  int64_t height = 0;
  int64_t width = 0;
};

Survey survey(const std::string& folder, const std::vector<FilePair>& pairs) {
  Survey found;
  io::Progress progress("checking " + folder, std::ssize(pairs));
  for (const FilePair& pair : pairs) {
    const Tensor image = io::load_image(pair.image, {.channels = 3});
    const Tensor mask = io::load_mask(pair.mask);
    if (image.shape().slice(0, 2) != mask.shape()) {
      fail("'", pair.mask, "' is ", mask.shape(1), " x ", mask.shape(0), " pixels, but its image '",
           pair.image, "' is ", image.shape(1), " x ", image.shape(0));
    }
    found.masks.push_back({pair.mask, labels_in(mask)});
    found.has_color = found.has_color || has_color(image);
    found.brightest = std::max(found.brightest, max(image).item<double>());
    found.height = std::max(found.height, image.shape(0));
    found.width = std::max(found.width, image.shape(1));
    progress.advance();
  }
  return found;
}

AnnotatedImages read_lazily(const std::vector<FilePair>& pairs, const MaskClasses& classes,
                            const SegmentationData& data) {
  AnnotatedImages images;
  for (const FilePair& pair : pairs) images.names.push_back(pair.name);
  images.read = [pairs, classes, channels = data.channels, brightest = data.brightest](int64_t index) {
    const DeviceScope host(Device::cpu());
    return Annotated{.image = io::load_image(pairs[index].image, {.channels = channels}) / brightest,
                     .mask = classes.classes_of(io::load_mask(pairs[index].mask))};
  };
  return images;
}

SegmentationData read_folders(const std::string& folder, const SegmentationSource& source) {
  const DeviceScope host(Device::cpu());
  std::vector<FilePair> training = match_files(folder);
  std::vector<FilePair> evaluation = source.eval ? match_files(*source.eval) : training;
  const Survey found = survey(folder, training);
  const MaskClasses classes(found.masks, source.ignored_label, source.max_classes);

  std::string evaluated;
  if (source.eval) {
    for (const MaskLabels& mask : survey(*source.eval, evaluation).masks) classes.require_known(mask);
    evaluated = concat(evaluation.size(), " from ", *source.eval);
  } else if (training.size() == 1) {
    evaluated = "the same image, as there is no --eval";
  } else {
    const size_t held_out = std::max<size_t>(training.size() / 6, 1);
    evaluation.assign(training.end() - static_cast<int64_t>(held_out), training.end());
    training.resize(training.size() - held_out);
    evaluated = concat("the last ", held_out, ", held out as there is no --eval");
  }

  SegmentationData data{
      .description = concat("training on ", training.size(), " from ", folder, ", evaluating on ", evaluated),
      .classes = classes.names(),
      .channels = found.has_color ? 3 : 1,
      .brightest = found.brightest > 0 ? found.brightest : 1,
      .height = found.height,
      .width = found.width};
  data.training = read_lazily(training, classes, data);
  data.evaluation = read_lazily(evaluation, classes, data);
  return data;
}

// Shapes ----------------------------------------------------------------------------------------------

constexpr int64_t kShapesSize = 64;

AnnotatedImages generate(int64_t count, uint64_t seed) {
  AnnotatedImages images;
  for (int64_t index = 0; index < count; ++index) images.names.push_back(concat("shapes_", index));
  images.read = [seed](int64_t index) {
    const DeviceScope host(Device::cpu());
    return draw_shapes(random::fold_in(random::key(seed), static_cast<uint32_t>(index)), kShapesSize,
                       std::to_array<int32_t>({1, 0, 2}));
  };
  return images;
}

SegmentationData generate_shapes() {
  SegmentationData data{.description = "generated shapes, as there is no --data",
                        .training = generate(1000, /*seed=*/0),
                        .evaluation = generate(8, /*seed=*/1),
                        .classes = {"background"},
                        .height = kShapesSize,
                        .width = kShapesSize};
  data.classes.insert(data.classes.end(), kShapeNames.begin(), kShapeNames.end());
  return data;
}

}  // namespace

void add_segmentation_flags(CommandLine& flags, SegmentationSource& source) {
  flags.path("--data", "DIR", source.data,
             "Holds images/ and masks/, matched by name (default: generated shapes)");
  flags.path("--eval", "DIR", source.eval, "The same, to evaluate on (default: the last sixth of --data)");
  flags.integer("--ignore", source.ignored_label, "A label that marks pixels of no class, such as 255",
                {0, std::numeric_limits<int32_t>::max()});
  flags.integer("--max-classes", source.max_classes, "More labels than this are taken for a mistake", {2});
}

SegmentationData read_segmentation_data(const SegmentationSource& source) {
  if (source.data) return read_folders(*source.data, source);
  if (source.eval) fail("--eval needs --data, the folder to train on");
  return generate_shapes();
}

}  // namespace support
