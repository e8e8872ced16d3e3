#include "core/trials.h"

namespace weft::test {
namespace {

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

/// `x` with ordinary numbers, zeros, extremes, infinities and NaNs in its place.
Tensor special_values_like(const Tensor& x, Inputs& source) {
  constexpr std::array kMagnitudes{0.0, 0.5, 1.0, 3.0, 1e-30, 1e30, kInf, kNan};
  return generate<double>(x.shape(), x.dtype(), [&] {
    const double magnitude = kMagnitudes[source.bits() % kMagnitudes.size()];
    return source.chance(0.5) ? magnitude : -magnitude;
  });
}

}  // namespace

Trial make_trial(const OpCase& op_case, DType dtype, Sizes sizes, Layout layout) {
  constexpr std::array kLayouts{"dense", "transposed", "sliced", "flipped", "broadcast"};
  const DeviceScope scope(Device::reference());
  Inputs source;
  Trial trial{.name = detail::concat(op_case.name, " on ", kLayouts.at(static_cast<size_t>(layout)), ' ',
                                     dtype, " with m = ", sizes.m, ", n = ", sizes.n)};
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
  trial.expected = {op_case.has(kBitExact) ? IsExactly(expected) : IsClose(expected)};
  return trial;
}

Trial make_special_values_trial(const OpCase& op_case, DType dtype) {
  const DeviceScope scope(Device::reference());
  Inputs source;
  TensorList inputs = op_case.make_inputs(source, {17, 19}, dtype);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (op_case.inputs[i].content == Content::any) inputs[i] = special_values_like(inputs[i], source);
  }
  return {detail::concat(op_case.name, " on special values of ", dtype),
          as_function(op_case.apply),
          inputs,
          {IsExactly(op_case.apply(inputs))}};
}

std::string first_mismatch(const TensorList& actual, const std::vector<TensorMatcher>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string mismatch = expected[i].mismatch(actual.at(i));
    if (!mismatch.empty()) return detail::concat("result ", i, ": ", mismatch);
  }
  return {};
}

void run_trials(std::span<const Trial> trials, std::span<const Execution> executions) {
  struct Started {
    std::string name;
    const Trial* trial;
    TensorList results;
  };
  std::vector<Started> started;
  for (const Trial& trial : trials) {
    for (const Execution execution : executions) {
      const std::string name = trial.name + ", " + to_string(execution);
      EXPECT_NO_THROW(started.push_back({name, &trial, run(execution, trial.function, trial.inputs)}))
          << name;
    }
  }
  for (const auto& [name, trial, results] : started) {
    const std::string mismatch = first_mismatch(results, trial->expected);
    if (!mismatch.empty()) ADD_FAILURE() << name << ": " << mismatch;
  }
}

}  // namespace weft::test
