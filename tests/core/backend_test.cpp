#include <weft/core/ir/op.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/op_cases.h"

// The CPU back end against the reference, on every row of the table of ops.
namespace weft::test {
namespace {

/// How an input reaches the op. Under `jit` all but `dense` are views that the kernel reads through.
enum class Layout : uint8_t { dense, transposed, sliced, flipped, broadcast };

/// What to pass so that `view_of` gives a tensor of the shape of `x`.
Tensor storage_for(Layout layout, const Tensor& x) {
  if (x.rank() == 0) return x;
  switch (layout) {
    case Layout::transposed: return transpose(x);
    case Layout::sliced:
      return pad(repeat(x, 2, -1), std::vector<std::pair<int64_t, int64_t>>(x.rank(), {1, 0}));
    case Layout::broadcast: return slice(x, -1, {0, 1});
    default: return x;
  }
}

Tensor view_of(Layout layout, Tensor stored, const Shape& shape) {
  if (stored.rank() == 0) return stored;
  switch (layout) {
    case Layout::transposed: return transpose(stored);
    case Layout::sliced:
      for (int axis = 0; axis < stored.rank() - 1; ++axis) stored = slice(stored, axis, {1});
      return slice(stored, -1, {.start = 1, .step = 2});
    case Layout::flipped: return flip(stored, Axes::all());
    case Layout::broadcast: return broadcast_to(stored, shape);
    default: return stored;
  }
}

struct Trial {
  std::string name;
  Function function;
  TensorList inputs;
  TensorMatcher expected;
};

Trial make_trial(const OpCase& op_case, DType dtype, Sizes sizes, Layout layout) {
  const DeviceScope scope(Device::reference());
  Inputs source;
  Trial trial{.name = detail::concat(op_case.name, " on ", dtype, " with m = ", sizes.m, ", n = ", sizes.n)};
  std::vector<Shape> shapes;
  for (const Tensor& input : op_case.make_inputs(source, sizes, dtype)) {
    shapes.push_back(input.shape());
    trial.inputs.push_back(storage_for(layout, input));
  }
  trial.function = [apply = op_case.apply, layout, shapes](TensorList inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = view_of(layout, inputs[i], shapes[i]);
    return TensorList{apply(inputs)};
  };
  const Tensor expected = trial.function(trial.inputs).front();
  trial.expected = op_case.has(kBitExact) ? IsExactly(expected) : IsClose(expected);
  return trial;
}

void run_trials(const std::vector<Trial>& trials, std::span<const Execution> executions) {
  on_each_isa([&] {
    for (const Trial& trial : trials) {
      for (const Execution execution : executions) {
        SCOPED_TRACE(trial.name + ", " + to_string(execution));
        const std::string mismatch =
            trial.expected.mismatch(run(execution, trial.function, trial.inputs).front());
        EXPECT_TRUE(mismatch.empty()) << mismatch;
      }
    }
  });
}

void expect_agreement(Sizes sizes, Layout layout, std::span<const DType> dtypes,
                      std::span<const Execution> executions) {
  for (const OpCase& op_case : op_cases()) {
    if (sizes.m * sizes.n == 0 && op_case.has(kNeedsElements)) continue;
    std::vector<Trial> trials;
    for (const DType dtype : dtypes) {
      if (op_case.takes(dtype)) trials.push_back(make_trial(op_case, dtype, sizes, layout));
    }
    run_trials(trials, executions);
  }
}

constexpr Sizes kWithRemainders{7, 37};
constexpr std::array kOnlyCompiled{Execution::compiled};

TEST(CpuAgainstReference, SizesThatLeaveVectorRemainders) {
  expect_agreement(kWithRemainders, Layout::dense, kAllDTypes, kCpuExecutions);
}

TEST(CpuAgainstReference, SizesShorterThanAVector) {
  expect_agreement({1, 3}, Layout::dense, kAllDTypes, kOnlyCompiled);
}

TEST(CpuAgainstReference, SizesThatThreadsShare) {
  const ScopedThreadCount threads(3);
  expect_agreement({131, 523}, Layout::dense, std::array{i32, f32}, kOnlyCompiled);
}

TEST(CpuAgainstReference, EmptyTensors) {
  for (const Sizes sizes : {Sizes{0, 5}, Sizes{3, 0}}) {
    expect_agreement(sizes, Layout::dense, std::array{bool_, i64, bf16, f32}, kCpuExecutions);
  }
}

TEST(CpuAgainstReference, StridedInputs) {
  for (const Layout layout : {Layout::transposed, Layout::sliced, Layout::flipped, Layout::broadcast}) {
    SCOPED_TRACE(detail::concat("layout ", static_cast<int>(layout)));
    expect_agreement({19, 37}, layout, kAllDTypes, kOnlyCompiled);
  }
}

/// `x` with ordinary numbers, zeros, extremes, infinities and NaNs in its place.
Tensor special_values_like(const Tensor& x, Inputs& source) {
  constexpr std::array kMagnitudes{0.0, 0.5, 1.0, 3.0, 1e-30, 1e30, kInf, kNan};
  return generate<double>(x.shape(), x.dtype(), [&] {
    const double magnitude = kMagnitudes[source.bits() % kMagnitudes.size()];
    return source.chance(0.5) ? magnitude : -magnitude;
  });
}

TEST(CpuAgainstReference, SpecialValues) {
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.has(kBitExact)) continue;
    std::vector<Trial> trials;
    for (const DType dtype : op_case.dtypes) {
      Inputs source;
      TensorList inputs = op_case.make_inputs(source, {17, 19}, dtype);
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (op_case.inputs[i].content == Content::any) inputs[i] = special_values_like(inputs[i], source);
      }
      const Function function = as_function(op_case.apply);
      trials.push_back({detail::concat(op_case.name, " on ", dtype), function, inputs,
                        IsExactly(run(Execution::reference, function, inputs).front())});
    }
    run_trials(trials, kOnlyCompiled);
  }
}

TEST(OpCases, ReachEveryOpOfTheIr) {
  const DeviceScope scope(Device::reference());
  std::string graphs;
  for (const OpCase& op_case : op_cases()) {
    Inputs source;
    const DType dtype = op_case.takes(f32) ? f32 : i32;
    const TensorList inputs = op_case.make_inputs(source, {3, 4}, dtype);
    graphs +=
        traced_text(as_function(op_case.apply), inputs) + lowered_text(as_function(op_case.apply), inputs);
    if (op_case.is_differentiable())
      graphs += traced_text(gradient_of(scalar_loss(as_function(op_case.apply))), inputs);
  }

  std::ranges::replace_if(graphs, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  std::istringstream stream(graphs);
  const std::set<std::string, std::less<>> words(std::istream_iterator<std::string>(stream), {});
  for (size_t op = 0; op < detail::kOpCount; ++op) {
    const detail::OpDef& def = detail::def_of(static_cast<detail::Op>(op));
    if (def.kind == detail::OpKind::effect) continue;  // no result to compare; tests/transforms checks these
    EXPECT_TRUE(words.contains(def.name)) << "no row of op_cases() reaches " << def.name;
  }
}

}  // namespace
}  // namespace weft::test
