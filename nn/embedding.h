#pragma once

#include <weft/graph/module/rngs.h>
#include <weft/nn/initializers.h>

namespace weft::nn {

struct EmbeddingOptions {
  /// Defaults to PyTorch's: the standard normal.
  Initializer weight_init;
  /// Of the table.
  DType dtype = DType::f32;
};

/// A table of `count` learned vectors.
class Embedding {
 public:
  Embedding(int64_t count, int64_t width, const Rngs& rngs, const EmbeddingOptions& options = {});

  /// From integer ids [...] to their vectors [..., width]. An id outside [0, count) throws `IndexError`.
  Tensor operator()(const Tensor& ids) const;

  /// The table as a tied output head: the dot product of `x` [..., width] with each vector, [..., count].
  Tensor logits(const Tensor& x) const;

  int64_t count() const { return weight.value().shape(-2); }
  int64_t width() const { return weight.value().shape(-1); }

  Param weight;  // [count, width]

  WEFT_MODULE(Embedding, weight)
};

}  // namespace weft::nn
