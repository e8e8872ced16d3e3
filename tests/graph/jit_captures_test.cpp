#include <weft/core/tensor_impl.h>
#include <weft/graph/transforms/jit.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

TEST(JitCaptures, VariablesStayLiveInBothDirections) {
  const Param total(number(0));
  const auto add = jit([&](const Tensor& x) { total.assign(total.value() + x); });

  add(number(1));
  total.assign(total.value() * 10);
  add(number(2));

  EXPECT_THAT(total.value(), HasValues({12}));
  EXPECT_EQ(add.stats().traces, 1);
}

TEST(JitCaptures, ModesStayLiveWithOneTraceEach) {
  const Switch gate;
  const auto f = jit([&] { return gate(number(1)); });

  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(f(), HasValues({2}));
    const ScopedMode evaluating(gate, Mode::eval);
    EXPECT_THAT(f(), HasValues({1}));
  }
  EXPECT_EQ(f.stats().traces, 2);
  EXPECT_THAT(f.stats().last_reason, HasSubstr("mode"));
}

TEST(JitCaptures, AScopedModeInsideLeavesNoTrace) {
  const Switch gate;
  const auto f = jit([&] {
    const ScopedMode evaluating(gate, Mode::eval);
    return gate(number(1));
  });

  EXPECT_THAT(f(), HasValues({1}));
  EXPECT_EQ(gate.mode.get(), Mode::train);
}

TEST(JitCaptures, ReplacingAVariableInsideIsAnError) {
  Param w(number(1));
  EXPECT_ERROR(jit([&](const Tensor& x) { w = Param(x + 1); })(number(2)), "jit", "replaced", "assign");
}

TEST(JitCaptures, MovingReplacingOrDestroyingAVariableTracesAgain) {
  std::optional<Param> w = Param(number(1));
  Param other(number(2));
  const auto f = jit([&] { return w ? w->value() : number(-1); });

  EXPECT_THAT(f(), HasValues({1}));
  std::swap(*w, other);
  EXPECT_THAT(f(), HasValues({2}));
  EXPECT_THAT(f.stats().last_reason, HasSubstr("moved, replaced or destroyed"));
  *w = other.share();
  EXPECT_THAT(f(), HasValues({1}));
  w->assign(ones({3}));
  EXPECT_THAT(f(), HasValues({1, 1, 1}));
  w.reset();
  EXPECT_THAT(f(), HasValues({-1}));
}

TEST(JitCaptures, AliasingWithAnArgumentIsPartOfTheKey) {
  const Param captured(number(1));
  const Param other(number(10));
  const auto f = jit([&](const Param& argument) {
    argument.assign(argument.value() + 1);
    return captured.value();
  });

  EXPECT_THAT(f(other), HasValues({1}));
  EXPECT_THAT(f(captured), HasValues({2}));
  EXPECT_THAT(f(other), HasValues({2}));
  EXPECT_THAT(f(captured), HasValues({3}));
  EXPECT_EQ(f.stats().traces, 2);
}

TEST(JitCaptures, AModeSetThroughOneNameIsSeenThroughEveryOther) {
  const Switch captured;
  const Switch other;
  const auto f = jit([&](const Switch& written, const Switch& read) {
    const ScopedMode evaluating(written, Mode::eval);
    return captured(number(1)) + read(number(10));
  });

  EXPECT_THAT(f(other, captured), HasValues({2 + 20}));
  EXPECT_THAT(f(captured, other), HasValues({1 + 20}));
  EXPECT_THAT(f(other, other), HasValues({2 + 10}));
  EXPECT_THAT(f(captured, captured), HasValues({1 + 10}));
}

TEST(JitCaptures, AllElseIsFrozenAtTheTraceWithTensorsHeldByReference) {
  Tensor table = ones({2});
  double scale = 2;
  const std::weak_ptr<detail::Buffer> elements = detail::impl_of(table).buffer;
  const auto f = jit([&] { return table * scale; });
  f();

  table = zeros({2});
  scale = 3;

  EXPECT_THAT(f(), HasValues({2, 2}));
  EXPECT_FALSE(elements.expired());
}

TEST(JitCaptures, DoNotKeepAVariablesMemoryAlive) {
  std::optional<Param> w = Param(ones({2}));
  const std::weak_ptr<detail::Buffer> elements = detail::impl_of(w->value()).buffer;
  const auto f = jit([&] { return sum(w->value()); });
  f();

  w.reset();

  EXPECT_TRUE(elements.expired());
}

TEST(JitCaptures, AVariableKeepsItsTypeInside) {
  const Param w(number(1));

  EXPECT_ERROR(jit([&] { w.assign(ones({2})); })(), "f32[]", "f32[2]");
  EXPECT_THAT(w.value(), HasValues({1}));
}

}  // namespace
}  // namespace weft::test
