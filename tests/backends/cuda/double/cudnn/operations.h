#pragma once

#include "backends/cuda/double/cudnn/tensor.h"

namespace weft::test::gpu::cudnn {

/// The descriptors of the tensors that an operation reads and writes.
struct Ports {
  std::vector<const Record*> inputs;
  const Record* output;
};

Ports ports_of(const Record& operation);

/// What an engine's numerical notes warn of.
struct Numerics {
  bool rounds_to_tf32 = false;
  /// A convolution's sums are then grouped differently in each run.
  bool is_nondeterministic = false;
};

/// The operation's result, before it is rounded to its tensor's dtype.
Array compute(const Record& operation, std::vector<Array> inputs, Numerics numerics);

}  // namespace weft::test::gpu::cudnn
