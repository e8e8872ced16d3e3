#pragma once

#include <weft/core/ops.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "support/inputs.h"
#include "support/matchers.h"

// The ways in which one function of tensors can be run. The templates of `jit` and `grad` are instantiated
// behind this header once, instead of in every test.
namespace weft::test {

using enum DType;

using TensorList = std::vector<Tensor>;
using Function = std::function<TensorList(const TensorList&)>;
/// A function with one result.
using Expression = std::function<Tensor(const TensorList&)>;

enum class Execution : uint8_t { reference, eager, compiled, unoptimized };

inline constexpr std::array kCpuExecutions{Execution::eager, Execution::compiled, Execution::unoptimized};
inline constexpr std::array kAllExecutions{Execution::reference, Execution::eager, Execution::compiled,
                                           Execution::unoptimized};

std::string to_string(Execution execution);
Device device_of(Execution execution);

/// `f`, compiled if `execution` asks for it. It moves its inputs to the right device.
Function prepare(Execution execution, const Function& f);

inline TensorList run(Execution execution, const Function& f, const TensorList& inputs) {
  return prepare(execution, f)(inputs);
}

Function as_function(const Expression& expression);

/// A scalar in which every result of `f` and every float input takes part, each element with a weight of its
/// own. It is not linear, so that the cotangents that reach `f` have derivatives too.
Expression scalar_loss(const Function& f);

/// The function that gives the gradient of the scalar `loss` for each float input, in order.
Function gradient_of(const Expression& loss);

/// The graph that `jit` records for `f`, and the same after lowering, as text.
std::string traced_text(const Function& f, const TensorList& inputs);
std::string lowered_text(const Function& f, const TensorList& inputs);

/// Succeeds if `expression` gives what is expected in every execution.
::testing::AssertionResult always_gives(const Expression& expression, const TensorList& inputs,
                                        const TensorMatcher& expected);

/// Calls `body` with each host device as the default.
void on_each_device(void (*body)());

/// Calls `body` once for each instruction set that this processor runs, on a thread that has cached no
/// kernel.
void on_each_isa(const std::function<void()>& body);

class ScopedThreadCount {
 public:
  explicit ScopedThreadCount(int count) : previous_(thread_count()) { set_thread_count(count); }
  ScopedThreadCount(const ScopedThreadCount&) = delete;
  ScopedThreadCount& operator=(const ScopedThreadCount&) = delete;
  ~ScopedThreadCount() { set_thread_count(previous_); }

 private:
  int previous_;
};

}  // namespace weft::test

/// A `TEST` that runs on the CPU and on the reference back end: the oracle needs checking too.
#define TEST_ON_EACH_DEVICE(suite, name)                                 \
  void suite##name##Body();                                              \
  TEST(suite, name) { ::weft::test::on_each_device(suite##name##Body); } \
  void suite##name##Body()
