#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace weft::detail {

/// With timestamps, Whisper writes a window as segments: a start time, text, an end time. The last may be
/// unfinished, because the window ends in the middle of it.
struct TimestampGrammar {
  int64_t end_of_text = 0;
  /// The token for the window's start. Each that follows is one position of the encoder later.
  int64_t first_timestamp = 0;
  /// The last position at which the first segment may start.
  std::optional<int64_t> latest_start;

  /// Sets the logits of the tokens that may not follow `tokens` to minus infinity.
  void constrain(std::span<float> logits, std::span<const int32_t> tokens) const;

  struct Settled {
    std::span<const int32_t> tokens;
    /// The position from which the audio must be heard again, if any.
    std::optional<int64_t> resume_at;
  };
  /// A window's `tokens` without an unfinished segment that follows finished ones.
  Settled settle(std::span<const int32_t> tokens) const;
};

}  // namespace weft::detail
