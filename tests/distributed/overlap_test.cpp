#include <weft/distributed/collectives.h>
#include <weft/distributed/group_access.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/remat.h>

#include <sstream>

#include "core/execution.h"

// Plans are only read here, so the group need not exist.
namespace weft::test {
namespace {

using namespace distributed;
using In = const TensorList&;
using ::testing::ElementsAre;

Group two_ranks() { return detail::GroupAccess::make({.size = 2}); }

Compiled plan_of(const Function& f, const TensorList& inputs) {
  return jit(f).trace(inputs).lower().compile();
}

/// The names of the planned steps, apart from loops.
std::vector<std::string> kernels_of(const Compiled& plan) {
  std::vector<std::string> names;
  std::istringstream text(to_string(plan));
  for (std::string line; std::getline(text, line) && !line.ends_with('{');) {
    const size_t start = line.find(" = ") + 3;
    if (!line.substr(start).starts_with("loop"))
      names.push_back(line.substr(start, line.find_first_of("{(", start) - start));
  }
  return names;
}

/// Traces its reductions as an optimizer does: after the whole backward pass, each on a scaled and packed
/// gradient. The inputs are weights.
Function training_step(const Group& group, bool recompute = false) {
  return [=](In weights) {
    const auto layer = [](const Tensor& x, const Tensor& weight) { return tanh(matmul(x, weight)); };
    const TensorList grads = gradient_of([&](In w) {
      Tensor x = ones({64, w[0].shape(0)});
      for (const Tensor& weight : w) x = recompute ? remat(layer)(x, weight) : layer(x, weight);
      return sum(x);
    })(weights);
    const Tensor share = 1 / all_reduce(ones({}), group);
    TensorList updated = weights;
    for (size_t i = grads.size(); i-- > 0;)
      updated[i] = all_reduce(concatenate({flatten(grads[i]) * share, ones({1})}), group);
    for (Tensor& bucket : updated) bucket = sqrt(bucket);
    return updated;
  };
}

TEST(Overlap, EachReductionStartsOnceItsGradientIsThereAndEndsAfterTheBackwardPass) {
  EXPECT_THAT(kernels_of(plan_of(training_step(two_ranks()), TensorList(3, ones({8, 8})))),
              ElementsAre("all_reduce",                               // of the count, which needs nothing
                          "matmul", "matmul", "matmul",               // forward
                          "matmul", "matmul", "await", "all_reduce",  // layer 3, whose scale needs the count
                          "matmul", "matmul", "all_reduce",           // layer 2
                          "matmul", "all_reduce",                     // layer 1
                          "await", "await", "await"));
}

TEST(Overlap, CostsNoMoreMemoryThanTheBucketsThemselves) {
  for (const bool recompute : {false, true}) {
    TensorList weights;
    for (int layer = 0; layer < 8; ++layer) weights.push_back(ones({32, 32}));
    const int64_t buckets = 8 * (32 * 32 * 4 + 64);
    EXPECT_LE(plan_of(training_step(two_ranks(), recompute), weights).arena_bytes(),
              plan_of(training_step(Group(), recompute), weights).arena_bytes() + buckets);
  }
}

TEST(Overlap, KeepsTheTracedOrderEvenIfALaterInputIsReadyFirst) {
  const Function f = [group = two_ranks()](In x) {
    const Tensor product = matmul(x[0], x[0]);
    const Tensor other = matmul(product, x[0]);
    return TensorList{other, all_gather(product, group), all_reduce(x[0], group)};
  };
  EXPECT_THAT(kernels_of(plan_of(f, {ones({2, 2})})),
              ElementsAre("matmul", "all_gather", "all_reduce", "matmul", "await", "await"));
}

TEST(Overlap, NeitherMergesNorDropsNorCrossesABarrier) {
  const Function f = [group = two_ranks()](In x) {
    const Tensor product = matmul(x[0], x[0]);
    barrier(group);
    for (int i = 0; i < 2; ++i) static_cast<void>(all_reduce(x[0], group));
    return TensorList{product};
  };
  EXPECT_THAT(kernels_of(plan_of(f, {ones({2, 2})})),
              ElementsAre("matmul", "barrier", "await", "all_reduce", "all_reduce", "await", "await"));
}

TEST(Overlap, ReducesInPlaceWhatNothingElseReads) {
  const Function f = [group = two_ranks()](In x) { return TensorList{sum(all_reduce(exp(x[0]), group))}; };
  EXPECT_EQ(plan_of(f, {ones({1024})}).arena_bytes(), 4096);
}

}  // namespace
}  // namespace weft::test
