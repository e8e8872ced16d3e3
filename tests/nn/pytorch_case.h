#pragma once

#include <weft/weft.h>

#include <gtest/gtest.h>

#include <functional>
#include <ostream>
#include <string_view>
#include <type_traits>

#include "support/matchers.h"

namespace weft::test {

struct Outcome {
  Tensor output;
  State grads;
};

/// One case of a file in fixtures/, on the default device.
struct PyTorchCase {
  State leaves;
  State inputs;
  Tensor cotangent;
  Outcome expected;
};

PyTorchCase load_case(std::string_view name, std::string_view file = "pytorch");

struct Execution {
  Device device;
  bool compiled;
};

std::ostream& operator<<(std::ostream& stream, const Execution& execution);

/// Runs each of its tests eager and compiled, on the CPU and on the reference back end.
class MatchesPyTorch : public ::testing::TestWithParam<Execution> {
 protected:
  using Function = std::function<Tensor(const Tensor& x, const State& inputs)>;

  /// Loads the case's leaves into `model`, then compares `forward(inputs)` and all its gradients.
  template <class Model>
  static void check_model(std::string_view name, Model& model,
                          const std::function<Tensor(const State& inputs)>& forward) {
    const PyTorchCase reference = load_case(name);
    load(model, reference.leaves);
    compare(reference, [&](const State& inputs) {
      auto [value, grads] = value_and_grad(model, [&] {
        const Tensor output = forward(inputs);
        return std::pair(sum(output * reference.cotangent), output);
      });
      return Outcome{value.second, grads};
    });
  }

  /// The same for a `layer`, whose input x is differentiated too.
  template <class Layer>
  static void check_layer(
      std::string_view name, Layer layer,
      std::type_identity_t<std::function<Tensor(const Layer&, const Tensor&, const State&)>> call =
          [](const Layer& called, const Tensor& x, const State&) { return called(x); }) {
    LayerAndInput<Layer> model{std::move(layer), Param(load_case(name).leaves.at("x"))};
    check_model(name, model, [&](const State& inputs) { return call(model.layer, model.x.value(), inputs); });
  }

  /// The same for a function with no parameters.
  static void check_function(std::string_view name, const Function& call);

 private:
  template <class Layer>
  struct LayerAndInput {
    Layer layer;
    Param x;
  };

  static void compare(const PyTorchCase& reference, const std::function<Outcome(const State& inputs)>& run);

  DeviceScope device_{GetParam().device};
};

}  // namespace weft::test
