#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/tensor.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Matchers for tensors and errors. They compare on the host, so they apply no op of their own.
//
//     EXPECT_THAT(compiled(x), IsClose(eager(x)));
//     EXPECT_THAT(sum(x, 0), IsTensor(DType::f32, {2}, {4, 6}));
//     EXPECT_ERROR(a + b, "add", "[2, 3]", "[4]");
namespace weft::test {

/// Two elements are close if they differ by at most `absolute + relative * |expected|`.
/// NaN is close only to NaN, and an infinity only to itself.
struct Tolerance {
  double absolute = 0;
  double relative = 0;

  bool accepts(double actual, double expected) const {
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isinf(expected)) return actual == expected;
    return std::abs(actual - expected) <= absolute + relative * std::abs(expected);
  }
};

inline constexpr Tolerance kExact{};

/// What a short computation on numbers near 1 may lose to rounding. Integers and bools lose nothing.
constexpr Tolerance tolerance_for(DType dtype) {
  switch (dtype) {
    case DType::bf16: return {1.6e-2, 1.6e-2};
    case DType::f16: return {2e-3, 2e-3};
    case DType::f32: return {1e-5, 1e-5};
    case DType::f64: return {1e-12, 1e-12};
    default: return kExact;
  }
}

/// Row-major elements on the host. Integers are kept as such too: a double cannot hold every i64.
struct HostValues {
  std::vector<double> reals;
  std::vector<int64_t> integers;

  static HostValues of(const Tensor& x) {
    return {x.to_vector<double>(), is_floating(x.dtype()) ? std::vector<int64_t>{} : x.to_vector<int64_t>()};
  }
};

/// What a tensor should be. Whatever is left unset may be anything.
class TensorMatcher {
 public:
  using is_gtest_matcher = void;

  std::optional<DType> dtype;
  std::optional<Shape> shape;
  std::optional<HostValues> values;
  std::optional<Tolerance> tolerance;  // by default that of the tensor's dtype

  /// Empty if `x` matches.
  std::string mismatch(const Tensor& x) const {
    if (!x.defined()) return "it is undefined";
    if (dtype && x.dtype() != *dtype) return detail::concat("its dtype is ", x.dtype(), ", not ", *dtype);
    if (shape && x.shape() != *shape) return detail::concat("its shape is ", x.shape(), ", not ", *shape);
    if (!values) return {};
    if (x.size() != std::ssize(values->reals)) {
      return detail::concat("it has ", x.size(), " elements, not ", values->reals.size());
    }
    return element_mismatch(x, *values, tolerance.value_or(tolerance_for(x.dtype())));
  }

  bool MatchAndExplain(const Tensor& x, std::ostream* explanation) const {
    const std::string reason = mismatch(x);
    if (explanation != nullptr) *explanation << reason;
    return reason.empty();
  }
  void DescribeTo(std::ostream* stream) const {
    *stream << "is a tensor";
    if (dtype) *stream << " of dtype " << *dtype;
    if (shape) *stream << " of shape " << *shape;
    if (values) *stream << " holding " << ::testing::PrintToString(values->reals);
  }
  void DescribeNegationTo(std::ostream* stream) const { DescribeTo(&(*stream << "anything but what ")); }

 private:
  static Shape index_of(int64_t position, const Shape& within) {
    Shape index = within;
    for (int axis = within.rank() - 1; axis >= 0; --axis) {
      index[axis] = position % within[axis];
      position /= within[axis];
    }
    return index;
  }

  static std::string element_mismatch(const Tensor& x, const HostValues& expected, Tolerance allowed) {
    constexpr int64_t kMostShown = 5;
    const HostValues actual = HostValues::of(x);
    const bool as_integers = !actual.integers.empty() && !expected.integers.empty() && allowed.absolute == 0;
    int64_t wrong = 0;
    std::string examples;
    for (size_t i = 0; i < actual.reals.size(); ++i) {
      const bool matches = as_integers ? actual.integers[i] == expected.integers[i]
                                       : allowed.accepts(actual.reals[i], expected.reals[i]);
      if (matches || ++wrong > kMostShown) continue;
      examples += detail::concat("\n    at ", index_of(static_cast<int64_t>(i), x.shape()), ": ");
      examples += as_integers ? detail::concat(actual.integers[i], ", not ", expected.integers[i])
                              : detail::concat(actual.reals[i], ", not ", expected.reals[i]);
    }
    if (wrong == 0) return {};
    return detail::concat(wrong, " of its ", x.size(), " elements are off by more than ", allowed.absolute,
                          " + ", allowed.relative, " * |expected|", examples);
  }
};

/// The dtype and shape of `expected`, and elements close to its own. The device may differ.
inline TensorMatcher IsClose(const Tensor& expected, std::optional<Tolerance> tolerance = {}) {
  return {expected.dtype(), expected.shape(), HostValues::of(expected), tolerance};
}

inline TensorMatcher IsExactly(const Tensor& expected) { return IsClose(expected, kExact); }

/// `IsClose` for any dtype, to compare with a result in higher precision.
inline TensorMatcher Approximates(const Tensor& expected, std::optional<Tolerance> tolerance = {}) {
  return {std::nullopt, expected.shape(), HostValues::of(expected), tolerance};
}

/// Any dtype and shape, with elements close to `values` in row-major order.
inline TensorMatcher HasValues(std::vector<double> values, std::optional<Tolerance> tolerance = {}) {
  return {std::nullopt, std::nullopt, HostValues{std::move(values), {}}, tolerance};
}

inline TensorMatcher HasType(DType dtype, const Shape& shape) { return {dtype, shape, {}, {}}; }

inline TensorMatcher IsTensor(DType dtype, const Shape& shape, std::vector<double> values,
                              std::optional<Tolerance> tolerance = {}) {
  return {dtype, shape, HostValues{std::move(values), {}}, tolerance};
}

/// Succeeds if `action` throws `Thrown` with a message that contains each of the fragments.
template <class Thrown>
::testing::AssertionResult throws(detail::FunctionRef<void()> action,
                                  std::initializer_list<std::string_view> fragments) {
  try {
    action();
  } catch (const Thrown& error) {
    const std::string_view message = error.what();
    for (const std::string_view fragment : fragments) {
      if (message.find(fragment) != std::string_view::npos) continue;
      return ::testing::AssertionFailure() << '"' << message << "\" does not mention \"" << fragment << '"';
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace weft::test

/// Expects `expression` to throw a `weft::Error` whose message contains each of the strings that follow.
#define EXPECT_ERROR(expression, ...) \
  EXPECT_TRUE(::weft::test::throws<::weft::Error>([&] { static_cast<void>(expression); }, {__VA_ARGS__}))

#define EXPECT_INDEX_ERROR(expression, ...) \
  EXPECT_TRUE(::weft::test::throws<::weft::IndexError>([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
