#pragma once

#include <weft/core/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/command_line.h"

namespace support {

struct ClassificationSource {
  std::optional<std::string> data;
  std::optional<std::string> eval;
  int64_t size = 32;
};

void add_classification_flags(CommandLine& flags, ClassificationSource& source);

struct LabelledImages {
  weft::Tensor images;  // u8[count, height, width, channels]
  weft::Tensor labels;  // i32[count]
};

struct ClassificationData {
  /// Where the pictures come from, in a line for the user.
  std::string description;
  LabelledImages training;
  LabelledImages test;
  std::vector<std::string> classes;
};

/// Reads MNIST's four files or folders of classes onto the host. With no folder named, it gives Fashion-MNIST
/// if that is installed, and else generated shapes.
ClassificationData read_classification_data(const ClassificationSource& source);

}  // namespace support
