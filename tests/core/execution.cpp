#include "core/execution.h"

#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>

#include "core/tested_device.h"

namespace weft::test {

std::string to_string(Execution execution) {
  constexpr std::array kNames{"reference", "eager", "compiled", "compiled without optimising"};
  return kNames.at(static_cast<size_t>(execution));
}

Device device_of(Execution execution) {
  return execution == Execution::reference ? Device::reference() : tested_device();
}

Function prepare(Execution execution, const Function& f) {
  const bool compiles = execution == Execution::compiled || execution == Execution::unoptimized;
  const Function runner = compiles ? jit(f, {.optimize = execution == Execution::compiled}) : f;
  return [runner, device = device_of(execution)](const TensorList& inputs) {
    const DeviceScope scope(device);
    TensorList moved;
    for (const Tensor& input : inputs) moved.push_back(to(input, device));
    return runner(moved);
  };
}

Function as_function(const Expression& expression) {
  return [expression](const TensorList& inputs) { return TensorList{expression(inputs)}; };
}

Expression scalar_loss(const Function& f) {
  return [f](const TensorList& inputs) {
    Inputs source(1);
    TensorList terms = f(inputs);
    terms.insert(terms.end(), inputs.begin(), inputs.end());
    Tensor loss = zeros({});
    for (const Tensor& term : terms) {
      if (!is_floating(term.dtype())) continue;
      loss += sum(source.uniform(term.shape(), -1, 1) * (term + square(term) / 4));
    }
    return loss;
  };
}

Function gradient_of(const Expression& loss) {
  return [loss](const TensorList& inputs) {
    TensorList floats;
    for (const Tensor& input : inputs) {
      if (is_floating(input.dtype())) floats.push_back(input);
    }
    const auto loss_of_floats = [&](const TensorList& watched) {
      TensorList merged = inputs;
      auto next = watched.begin();
      for (Tensor& input : merged) {
        if (is_floating(input.dtype())) input = *next++;
      }
      return loss(merged);
    };
    return grad(loss_of_floats)(floats);
  };
}

std::string traced_text(const Function& f, const TensorList& inputs) {
  return to_string(jit(f).trace(inputs));
}

std::string lowered_text(const Function& f, const TensorList& inputs) {
  return to_string(jit(f).trace(inputs).lower());
}

::testing::AssertionResult always_gives(const Expression& expression, const TensorList& inputs,
                                        const TensorMatcher& expected) {
  for (const Execution execution : kAllExecutions) {
    const std::string mismatch = expected.mismatch(run(execution, as_function(expression), inputs).front());
    if (!mismatch.empty()) return ::testing::AssertionFailure() << to_string(execution) << ": " << mismatch;
  }
  return ::testing::AssertionSuccess();
}

void on_each_device(void (*body)()) {
  for (const Device device : {Device::reference(), tested_device()}) {
    SCOPED_TRACE(to_string(device));
    const DeviceScope scope(device);
    body();
  }
}

}  // namespace weft::test
