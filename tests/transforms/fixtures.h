#pragma once

#include <weft/graph/module/rngs.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/grad.h>

#include "core/execution.h"

namespace weft::test {

using X = const Tensor&;
using In = const TensorList&;

inline Tensor scalar(double value) { return full({}, value, f32); }

/// The one result of `expression`.
inline Tensor compute(Execution execution, const Expression& expression, const TensorList& inputs = {}) {
  return run(execution, as_function(expression), inputs).front();
}

/// A residual layer with one matrix product.
struct Block {
  Param weight;  // [width, width]
  Param bias;

  static Block make(const Tensor& key, int64_t width) {
    return {Param(random::normal(key, {width, width}) / width), Param(full({width}, 0.1))};
  }
  Tensor operator()(X x) const { return x + tanh(matmul(x, weight.value()) + bias.value()); }
};

inline std::vector<Block> make_blocks(int count, int64_t width) {
  std::vector<Block> blocks;
  blocks.reserve(count);
  for (int i = 0; i < count; ++i) blocks.push_back(Block::make(random::key(i), width));
  return blocks;
}

inline TensorList values_of(const State& state) {
  TensorList values;
  for (const auto& [path, value] : state) values.push_back(value);
  return values;
}

inline void expect_all_close(const TensorList& actual, const TensorList& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsClose(expected[i])) << "tensor " << i;
}

/// Expects any two rows of `masks` to agree about as often as fair coins do.
inline void expect_independent(const Tensor& masks) {
  for (int64_t i = 0; i < masks.shape(0); ++i) {
    for (int64_t j = 0; j < i; ++j)
      EXPECT_NEAR(mean(cast(masks[i] == masks[j], f32)).item<double>(), 0.5, 0.05) << i << " and " << j;
  }
}

inline int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

inline std::string stderr_of(detail::FunctionRef<void()> action) {
  ::testing::internal::CaptureStderr();
  EXPECT_NO_THROW(action());
  return ::testing::internal::GetCapturedStderr();
}

inline void in_each_execution(void (*body)(Execution)) {
  for (const Execution execution : kAllExecutions) {
    SCOPED_TRACE(to_string(execution));
    const DeviceScope scope(device_of(execution));
    EXPECT_NO_THROW(body(execution));
  }
}

}  // namespace weft::test

/// A `TEST` whose body runs once for each `execution`, with its device as the default.
#define TEST_IN_EACH_EXECUTION(suite, name)                                 \
  void suite##name##Body(::weft::test::Execution execution);                \
  TEST(suite, name) { ::weft::test::in_each_execution(suite##name##Body); } \
  void suite##name##Body(::weft::test::Execution execution)
