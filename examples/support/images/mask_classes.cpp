#include "support/images/mask_classes.h"

#include <weft/core/ops/creation.h>
#include <weft/io/image.h>

#include <algorithm>
#include <format>

namespace support {
namespace {

using namespace weft;

std::string name_of(int32_t label) {
  return label < io::kMaskColor ? std::format("label {}", label)
                                : std::format("colour #{:06x}", label - io::kMaskColor);
}

}  // namespace

std::set<int32_t> labels_in(const Tensor& mask) {
  std::vector<int32_t> runs = mask.to_vector<int32_t>();
  return {runs.begin(), std::ranges::unique(runs).begin()};
}

MaskClasses::MaskClasses(std::span<const MaskLabels> masks, std::optional<int32_t> ignored_label,
                         int64_t most)
    : ignored_label_(ignored_label),
      are_binary_(std::ranges::all_of(masks, [this](const MaskLabels& mask) { return is_binary(mask); })) {
  std::set<int32_t> labels;
  for (const MaskLabels& mask : masks) {
    labels.insert(mask.labels.begin(), mask.labels.end());
    if (ignored_label) labels.erase(*ignored_label);
    while (are_binary_ && labels.size() > 1 + labels.count(0)) labels.erase(labels.upper_bound(0));
    if (std::ssize(labels) > most) {
      fail("'", mask.path, "' brings the number of labels to ", labels.size(),
           "; if the masks were resized or drawn with smoothing, make them again with hard edges, and if "
           "these "
           "are all classes, raise --max-classes from ",
           most);
    }
  }
  if (labels.size() < 2) {
    fail("'", masks.front().path, "' and the masks beside it hold ",
         labels.empty() ? "only the label that is ignored" : "only " + name_of(*labels.begin()),
         "; training needs two classes or more");
  }
  labels_.assign(labels.begin(), labels.end());
}

bool MaskClasses::is_binary(const MaskLabels& mask) const {
  int foregrounds = 0;
  for (const int32_t label : mask.labels) {
    if (label == 0 || label == ignored_label_) continue;
    if ((label != 1 && label != 255 && label != 65535) || ++foregrounds > 1) return false;
  }
  return true;
}

void MaskClasses::require_known(const MaskLabels& mask) const {
  if (are_binary_ && is_binary(mask)) return;
  for (const int32_t label : mask.labels) {
    if (label == ignored_label_ || std::ranges::binary_search(labels_, label)) continue;
    fail("'", mask.path, "' holds ", name_of(label), ", which no training mask has");
  }
}

Tensor MaskClasses::classes_of(const Tensor& mask) const {
  std::vector<int32_t> pixels = mask.to_vector<int32_t>();
  for (int32_t& pixel : pixels) {
    if (pixel == ignored_label_) {
      pixel = kIgnored;
    } else if (are_binary_) {
      pixel = std::min(pixel, 1);
    } else {
      pixel = static_cast<int32_t>(std::ranges::lower_bound(labels_, pixel) - labels_.begin());
    }
  }
  return tensor(pixels, mask.shape());
}

std::vector<std::string> MaskClasses::names() const {
  std::vector<std::string> names(labels_.size());
  std::ranges::transform(labels_, names.begin(), name_of);
  return names;
}

}  // namespace support
