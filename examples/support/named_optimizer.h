#pragma once

#include <weft/optim/transformation.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Each of Weft's optimizers, set up to train the GPT of byte_gpt.h.
namespace support {

std::vector<std::string> optimizer_names();

/// A peak rate that suits this optimizer.
double default_learning_rate(std::string_view name);

/// The optimizer behind clipping. Its rate warms up to `learning_rate`, and then falls along a cosine to a
/// tenth of that at `steps`.
weft::optim::Transformation named_optimizer(std::string_view name, double learning_rate, int64_t steps);

}  // namespace support
