#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/command_line.h"
#include "support/images/shapes.h"

namespace support {

struct SegmentationSource {
  std::optional<std::string> data;
  std::optional<std::string> eval;
  std::optional<int64_t> ignored_label;
  int64_t max_classes = 32;
};

void add_segmentation_flags(CommandLine& flags, SegmentationSource& source);

/// Pictures that are read when they are needed, so there may be more than memory holds.
struct AnnotatedImages {
  std::vector<std::string> names;  // distinct, and with no folder or extension
  /// Gives host tensors, in which a pixel's class may be `kIgnored`. Several threads may call it at once.
  std::function<Annotated(int64_t index)> read;

  int64_t size() const { return std::ssize(names); }
};

struct SegmentationData {
  /// Where the pictures come from, in a line for the user.
  std::string description;
  AnnotatedImages training;
  AnnotatedImages evaluation;
  std::vector<std::string> classes;
  /// 1 if every training picture is grey, however it was saved, and else 3.
  int64_t channels = 1;
  /// What pictures are divided by. A 12-bit camera uses only the darkest sixteenth of a 16-bit file.
  double brightest = 1;
  /// The greatest among the training pictures.
  int64_t height = 0;
  int64_t width = 0;
};

/// Generated shapes, or the folders that `source` names. Every file is read once here, so a bad one is an
/// error before training begins.
SegmentationData read_segmentation_data(const SegmentationSource& source);

}  // namespace support
