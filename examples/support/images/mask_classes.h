#pragma once

#include <weft/core/tensor.h>
#include <weft/nn/losses.h>

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace support {

/// The class of a pixel that the loss and the metrics leave out.
inline constexpr int32_t kIgnored = weft::nn::CrossEntropyOptions().ignore_index;

/// The labels that one file holds, as `weft::io::load_mask` gives them.
struct MaskLabels {
  std::string path;
  std::set<int32_t> labels;
};

std::set<int32_t> labels_in(const weft::Tensor& mask);

/// Numbers the labels of a set of masks from 0, in ascending order.
///
/// Programs mark a lone foreground as 1, 255 or 65535. If there is no other label but 0, and no mask holds
/// two of these, they are one class.
class MaskClasses {
 public:
  /// Throws unless there are from 2 to `most` classes.
  MaskClasses(std::span<const MaskLabels> masks, std::optional<int32_t> ignored_label, int64_t most);

  /// Throws if a further mask holds a label of no class.
  void require_known(const MaskLabels& mask) const;
  /// Each label's class, or `kIgnored`.
  weft::Tensor classes_of(const weft::Tensor& mask) const;
  /// Such as "label 255" or "colour #ff0000".
  std::vector<std::string> names() const;

 private:
  bool is_binary(const MaskLabels& mask) const;

  std::optional<int32_t> ignored_label_;
  bool are_binary_;
  std::vector<int32_t> labels_;  // ascending; if binary, the last stands for every foreground
};

}  // namespace support
