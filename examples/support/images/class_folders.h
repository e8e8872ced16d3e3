#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/images/classification_data.h"

namespace support {

/// `folder` holds a folder of images for each class, or train/ and test/ that do. Without test/ or
/// `test_folder`, every fifth image of each class is held out. Images are squeezed to `size` by `size`, and
/// have one channel if all those for training are grey.
ClassificationData read_class_folders(const std::string& folder, std::optional<std::string> test_folder,
                                      int64_t size);

}  // namespace support
