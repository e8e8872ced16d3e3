#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/vmap.h>

#include "core/op_cases.h"
#include "support/finite_differences.h"

// Batching and forward mode, on every row of the table of ops.
namespace weft::test {
namespace {

using In = const TensorList&;

constexpr Sizes kSizes{3, 4};
constexpr int kLanes = 5;  // unlike any other size, so that a misplaced axis shows

/// Maps `f` over the inputs at `positions`; the others are those of the first lane.
void expect_vmap_like_a_loop(const Function& f, const std::vector<TensorList>& lanes,
                             const std::vector<size_t>& positions) {
  const auto substituted = [&](TensorList inputs, In mapped) {
    for (size_t i = 0; i < positions.size(); ++i) inputs[positions[i]] = mapped[i];
    return inputs;
  };
  const auto chosen = [&](In inputs) {
    TensorList mapped;
    for (const size_t position : positions) mapped.push_back(inputs[position]);
    return mapped;
  };
  const auto stack_lanes = [&](const Function& of_lane) {
    std::vector<TensorList> columns;
    for (const TensorList& lane : lanes) {
      const TensorList row = of_lane(lane);
      columns.resize(row.size());
      for (size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
    }
    TensorList stacks;
    for (const TensorList& column : columns) stacks.push_back(stack(column));
    return stacks;
  };

  const TensorList expected = stack_lanes([&](In lane) { return f(substituted(lanes[0], chosen(lane))); });
  const Function batched = [&](In inputs) {
    return vmap([&](In mapped) { return f(substituted(inputs, mapped)); })(chosen(inputs));
  };
  for (const Execution execution : {Execution::reference, Execution::compiled}) {
    TensorList actual;
    ASSERT_NO_THROW(actual = run(execution, batched, substituted(lanes[0], stack_lanes(chosen))));
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(actual[i], IsClose(expected[i])) << "result " << i << ", " << to_string(execution);
  }
}

void check_batching(const OpCase& op_case, const Function& f, DType dtype) {
  SCOPED_TRACE(op_case.name);
  const DeviceScope scope(Device::reference());
  Inputs source;
  std::vector<TensorList> lanes(kLanes);
  for (TensorList& lane : lanes) lane = op_case.make_inputs(source, kSizes, dtype);

  std::vector<size_t> all;
  for (size_t position = 0; position < op_case.inputs.size(); ++position) {
    SCOPED_TRACE(detail::concat("only input ", position, " is mapped"));
    expect_vmap_like_a_loop(f, lanes, {position});
    all.push_back(position);
  }
  if (all.size() > 1) expect_vmap_like_a_loop(f, lanes, all);
}

TEST(Vmap, OfEveryOpEqualsALoopOverLanes) {
  for (const OpCase& op_case : op_cases())
    check_batching(op_case, as_function(op_case.apply), op_case.takes(f32) ? f32 : i32);
}

TEST(Vmap, OfEveryGradientEqualsALoopOverLanes) {
  for (const OpCase& op_case : op_cases()) {
    if (op_case.is_differentiable())
      check_batching(op_case, gradient_of(scalar_loss(as_function(op_case.apply))), f64);
  }
}

void check_jvp(const OpCase& op_case, const TensorList& inputs, size_t position, const Tensor& tangent) {
  const auto at = [&](TensorList varied, const Tensor& x) {
    varied[position] = x;
    return op_case.apply(varied);
  };
  constexpr double kStep = 1e-6;
  const Tensor above = at(inputs, inputs[position] + kStep * tangent);
  if (!is_floating(above.dtype())) return;
  const Tensor expected = (above - at(inputs, inputs[position] - kStep * tangent)) / (2 * kStep);

  const Expression rate = [&](In in) {
    const Tensor& x = in[position];
    return jvp([&](const Tensor& moved) { return at(in, moved); }, x, to(tangent, x.device())).tangent;
  };
  EXPECT_TRUE(always_gives(rate, inputs, IsClose(expected, kFiniteDifferenceTolerance)))
      << op_case.name << ", input " << position;
}

TEST(Jvp, OfEveryOpMatchesFiniteDifferences) {
  const DeviceScope scope(Device::reference());
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.is_differentiable()) continue;
    Inputs source;
    const TensorList inputs = op_case.make_smooth_inputs(source, kSizes);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_floating(inputs[i].dtype()))
        check_jvp(op_case, inputs, i, source.normal(inputs[i].shape(), f64));
    }
  }
}

}  // namespace
}  // namespace weft::test
