#pragma once

#include <weft/core/tensor.h>

#include <optional>

namespace weft::nn {

/// Which features are rotated together. Weights trained with one pairing give nonsense with the other.
enum class RotaryPairing : uint8_t {
  half_split,   ///< i and i + width / 2, as in GPT-NeoX and Hugging Face's Llama
  interleaved,  ///< 2i and 2i + 1, as in RoFormer and GPT-J
};

struct RotaryOptions {
  /// Pair i turns by position * base^(-2i / width) radians.
  double base = 10000;
  RotaryPairing pairing = RotaryPairing::half_split;
  /// How many of each head's features are rotated, counting from the first: all by default.
  std::optional<int64_t> width;
};

/// Rotary position embedding (Su et al., 2021) of queries or keys `x` [batch, length, heads, head_width],
/// at positions 0 to length - 1. The dot product of two results depends on how far apart their positions
/// are, and not on where they lie.
Tensor rotary(const Tensor& x, const RotaryOptions& options = {});

/// The same at `positions`, which are [length] or [batch, length], integers or floats.
Tensor rotary(const Tensor& x, const Tensor& positions, const RotaryOptions& options = {});

}  // namespace weft::nn
