#pragma once

#include <weft/models/generation.h>

#include <span>

namespace weft::detail {

/// The token that `options`' temperature, top-k and top-p choose from `logits`, given a `draw` from [0, 1).
/// It is done on the host, so that no setting compiles anything and every device chooses alike.
int32_t choose_token(std::span<const float> logits, const models::GenerationOptions& options, double draw);

}  // namespace weft::detail
