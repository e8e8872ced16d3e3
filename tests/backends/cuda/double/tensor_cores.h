#pragma once

#include <span>

namespace weft::test::gpu {

/// One lane's registers in a product on tensor cores: 4 sums, 4 of `a` and 2 of `b`.
struct Fragments {
  float* sums = nullptr;
  const float* a = nullptr;
  const float* b = nullptr;
};

/// PTX's mma.m16n8k8 on TF32. As in the hardware, both the operands and the sums are rounded towards zero.
void multiply_on_tensor_cores(std::span<const Fragments, 32> lanes);

}  // namespace weft::test::gpu
