#include <weft/graph/transforms/custom_vjp.h>
#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/vmap.h>

#include "transforms/fixtures.h"

// Every transform inside every other, against the same thing written with C++ loops and branches.
namespace weft::test {
namespace {

struct Model {
  Param input{make(f64, {0.3, -0.8, 0.5})};
  Param gain{make(f64, {0.9, 1.2, -0.7})};
  BatchStat calls{zeros({}, f64)};

  /// Elementwise, and different on each call.
  Tensor operator()(X x) const {
    calls.assign(calls.value() + 1);
    return gelu(x * gain.value() + 0.1 * calls.value());
  }
};

using F = const TensorFunction&;
using M = const Model&;
using Wrap = Tensor (*)(M model, F f, X x);

struct Wrapper {
  std::string_view name;
  Wrap transformed;
  Wrap plain;
};

Tensor once(M /*model*/, F f, X x) { return f(x); }
Tensor twice(M /*model*/, F f, X x) { return f(f(x)); }
Tensor twice_scaled(M /*model*/, F f, X x) { return f(f(x * 0.5) * x); }
Tensor slope(M /*model*/, F f, X x) {
  return grad([&](X v) { return sum(f(v)); })(x);
}

Tensor two_lanes(M model, F f, X x) {
  const Tensor calls = model.calls.value();
  const Tensor first = f(x);
  model.calls.assign(calls);
  return first * f(x * 0.5);
}

Tensor scan_axis(M /*model*/, F f, X x) {
  return scan([&](X carry, X scale) { return f(carry * scale); }, x, stack({full_like(x, 0.5), x}));
}

Tensor scan_vector(M /*model*/, F f, X x) {
  return scan([&](X carry, X scale) { return f(carry * scale); }, x, TensorList{full_like(x, 0.5), x});
}

Tensor branch(M model, F f, X x) {
  return cond(model.calls.value() < 0, [&] { return f(f(-x)); }, [&] { return f(x); });
}

Tensor loop(M /*model*/, F f, X x) {
  const auto next = [&](In carry) { return TensorList{f(carry[0]), carry[1] + 1}; };
  return while_loop([](In carry) { return carry[1] < 2; }, next, TensorList{x, zeros({}, i32)},
                    {.max_steps = 3})[0];
}

Tensor lanes(M /*model*/, F f, X x) {
  const Tensor both = vmap(f)(stack({x, x * 0.5}));
  return both[0] * both[1];
}

Tensor own_rule(M /*model*/, F f, X x) {
  return custom_vjp([&](X scale) { return f(x) * scale; },
                    [](X scale, X y, X g) { return g * y / scale; })(2 + sin(x));
}

constexpr std::array kWrappers{
    Wrapper{"jit", [](M /*model*/, F f, X x) { return jit(f)(x); }, once},
    Wrapper{"remat", [](M /*model*/, F f, X x) { return remat(f)(x); }, once},
    Wrapper{"scan over an axis", scan_axis, twice_scaled},
    Wrapper{"scan over a vector", scan_vector, twice_scaled},
    Wrapper{"cond", branch, once},
    Wrapper{"while_loop", loop, twice},
    Wrapper{"vmap", lanes, two_lanes},
    Wrapper{"vjp", [](M /*model*/, F f, X x) { return vjp(f, x).pullback(ones_like(x)); }, slope},
    Wrapper{"jvp", [](M /*model*/, F f, X x) { return jvp(f, x, ones_like(x)).tangent; }, slope},
    Wrapper{"custom_vjp", own_rule, [](M /*model*/, F f, X x) { return f(x) * (2 + sin(x)); }},
};

/// The value, the number of calls, and any gradients.
TensorList observe(Execution execution, Wrap outer, Wrap inner, bool differentiates) {
  const DeviceScope scope(device_of(execution));
  const Model model;
  const TensorFunction innermost = [&](X x) { return model(x); };
  const TensorFunction middle = [&](X x) { return inner(model, innermost, x); };
  const auto loss = [&] { return sum(sin(outer(model, middle, model.input.value()))); };
  const Function step = [&](In /*none*/) -> TensorList {
    if (!differentiates) return {loss()};
    const auto [value, grads] = value_and_grad(model, loss);
    return {value, grads.at("input"), grads.at("gain")};
  };
  TensorList results = run(execution, step, {});
  results.push_back(model.calls.value());
  return results;
}

void check_every_pair(bool differentiates) {
  for (const Wrapper& outer : kWrappers) {
    for (const Wrapper& inner : kWrappers) {
      const TensorList expected = observe(Execution::reference, outer.plain, inner.plain, differentiates);
      for (const Execution execution : kAllExecutions) {
        SCOPED_TRACE(detail::concat(inner.name, " inside ", outer.name, ", ", to_string(execution)));
        EXPECT_NO_THROW(expect_all_close(
            observe(execution, outer.transformed, inner.transformed, differentiates), expected));
      }
    }
  }
}

TEST(Nesting, KeepsValuesAndState) { check_every_pair(false); }

TEST(Nesting, KeepsGradients) { check_every_pair(true); }

TEST_IN_EACH_EXECUTION(Nesting, AVariableKeepsItsShapeInsideEveryTransform) {
  for (const Wrapper& wrapper : kWrappers) {
    if (wrapper.plain == slope) continue;  // these run their function as plain code
    SCOPED_TRACE(wrapper.name);
    const Model model;
    const TensorFunction grow = [&](X x) {
      model.calls.assign(zeros({2}, f64));
      return x;
    };
    const Expression step = [&](In in) { return wrapper.transformed(model, grow, in[0]); };
    EXPECT_ERROR(compute(execution, step, {ones({3}, f64)}), "f64[2]", "shape");
    EXPECT_THAT(model.calls.value(), IsTensor(f64, {}, {0}));
  }
}

TEST_IN_EACH_EXECUTION(Nesting, ATensorThatEscapesFromATracedFunctionThrows) {
  for (const Wrapper& wrapper : kWrappers) {
    if (wrapper.plain == slope || wrapper.name == "jit") continue;  // these may run it as plain code
    SCOPED_TRACE(wrapper.name);
    const Model model;
    Tensor escaped;
    const TensorFunction leak = [&](X x) { return escaped = x * 2; };
    const Expression step = [&](In in) {
      const Tensor y = wrapper.transformed(model, leak, in[0]);
      return y + escaped;
    };
    EXPECT_ERROR(compute(execution, step, {ones({3}, f64)}), "escaped");
  }
}

TEST_IN_EACH_EXECUTION(Nesting, ReplacingACapturedVariableIsAnErrorThatNamesItsPath) {
  for (const Wrapper& wrapper : kWrappers) {
    SCOPED_TRACE(wrapper.name);
    Model model;
    const TensorFunction replace = [&](X x) {
      model.gain = Param(concatenate({x, x}));
      return x;
    };
    const auto loss = [&] { return sum(wrapper.transformed(model, replace, model.input.value())); };
    EXPECT_ERROR(run(execution, [&](In /*none*/) { return values_of(grad(model, loss)); }, {}), "gain");
  }
}

}  // namespace
}  // namespace weft::test
