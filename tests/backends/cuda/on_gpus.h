#pragma once

#include <weft/distributed/mpi.h>
#include <weft/graph/module/convert.h>
#include <weft/graph/transforms/jit.h>

#include "backends/cuda/on_gpu.h"

namespace weft::test {

/// For tests that all ranks of a job on one host run, each on its own GPU.
class Nccl : public ::testing::Test {
 protected:
  void SetUp() override {
    if (group.size() == 1) GTEST_SKIP() << "needs several ranks: run it under mpirun";
  }

  /// Expects of `f` on the GPUs, compiled and called until it replays, what it gives on the reference back
  /// end.
  void expect_as_on_the_host(const Function& f, const TensorList& inputs) const {
    std::vector<TensorMatcher> expected;
    for (const Tensor& result : f(inputs)) expected.push_back(IsClose(result));
    const TensorList moved = to(inputs, own_gpu);
    const DeviceScope scope(own_gpu);
    const auto compiled = jit(f);
    for (int call = 0; call < 3; ++call) EXPECT_EQ(first_mismatch(compiled(moved), expected), "");
  }

  const distributed::Group group = distributed::join();
  const Device own_gpu = group.local_device(kGpu);
};

}  // namespace weft::test
