#include <weft/graph/transforms/control_flow.h>
#include <weft/optim/optimizers.h>

#include "backends/cuda/on_gpus.h"
#include "distributed/regression.h"

// NCCL's results against MPI's.
namespace weft::test {
namespace {

using namespace distributed;

TEST_F(Nccl, RanksHaveGpusOfTheirOwn) {
  const Tensor indices = all_gather(full({}, own_gpu.index()), group);
  EXPECT_THAT(sum(indices == own_gpu.index()), HasValues({1}));
  EXPECT_EQ(group.local_device(Device::cpu()), Device::cpu());
}

TEST_F(Nccl, TakesEveryDtypeAndReduction) {
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(to_string(dtype));
    const Tensor x =
        Inputs(group.rank()).integers({2 * group.size(), 3}, is_signed(dtype) ? -4 : 0, 4, dtype);
    const auto every_collective = [&](In in) {
      TensorList results{all_gather(in[0], group), broadcast(in[0], group, 1)};
      barrier(group);
      for (const Reduce reduce : {Reduce::sum, Reduce::mean, Reduce::max, Reduce::min}) {
        results.push_back(all_reduce(in[0], group, reduce));
        results.push_back(reduce_scatter(in[0], group, reduce));
      }
      return results;
    };
    expect_as_on_the_host(every_collective, {x});
  }
}

TEST_F(Nccl, TakesEmptyTensors) {
  expect_as_on_the_host([&](In in) { return TensorList{all_reduce(in[0], group)}; }, {zeros({0, 2})});
}

TEST_F(Nccl, WorksBetweenKernelsAndInLoops) {
  const auto layer = [&](X x, X w) { return tanh(x * w + all_reduce(square(x), group, Reduce::mean)); };
  Inputs source(group.rank());
  expect_as_on_the_host(with_gradients([&](In in) { return scan(layer, in[0], in[1]); }),
                        {source.normal({5}), source.normal({3, 5})});
}

TEST_F(Nccl, TrainsWithAShardedOptimizerAsOneProcessDoes) {
  const optim::Transformation adamw = optim::adamw({.learning_rate = 0.01});
  Regression alone(Group(), adamw);
  std::array<double, 4> losses{};
  for (int step = 0; step < 4; ++step) losses[step] = alone.step(step);

  const DeviceScope scope(own_gpu);
  Regression together(
      group, optim::chain(optim::average_gradients(group, {.bucket_bytes = 100}), optim::sharded(adamw)));
  for (int step = 0; step < 4; ++step)
    EXPECT_NEAR(together.step(step), losses[step], 1e-5) << "step " << step;
}

TEST_F(Nccl, NamesCallsThatDifferInsteadOfHanging) {
  const bool is_odd_one = group.rank() == 1;
  EXPECT_ERROR(all_reduce(to(ones({is_odd_one ? 4 : 3}), own_gpu), group), "f32[3] on a GPU",
               "f32[4] on a GPU");
  EXPECT_ERROR(all_reduce(is_odd_one ? ones({3}) : to(ones({3}), own_gpu), group), "f32[3] on a GPU, but",
               "f32[3];");
}

}  // namespace
}  // namespace weft::test
