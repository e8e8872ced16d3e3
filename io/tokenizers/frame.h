#pragma once

#include <weft/io/tokenizer.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace weft::detail::tokenizers {

/// A special token, or the place of a text.
struct FramePiece {
  /// 0 for the first text and 1 for the second.
  std::optional<int> text;
  int32_t special_id = 0;
  int32_t type_id = 0;
};

/// What the model expects around one text or two, such as `[CLS] first [SEP] second [SEP]`. Each text has
/// one place.
using Frame = std::vector<FramePiece>;

/// Cuts the ids of one text or two as `options` says, and sets them in `frame`. `default_side` is the end to
/// cut if `options` names none.
io::Encoding fill_frame(const Frame& frame, const std::vector<std::vector<int32_t>>& texts,
                        const io::EncodeOptions& options, io::Side default_side);

}  // namespace weft::detail::tokenizers
