#include <weft/backends/reference/kernels.h>

#include <optional>

namespace weft::detail::reference {
namespace {

template <class Number>
Number combine(Op op, Number a, Number b) {
  switch (op) {
    case Op::reduce_sum: return plus(a, b);
    case Op::reduce_prod: return times(a, b);
    case Op::reduce_max: return larger(a, b);
    default: return smaller(a, b);
  }
}

/// What a reduction starts from. The extremes start from their first element.
template <class Number>
std::optional<Number> identity_of(Op op) {
  if (op == Op::reduce_sum) return Number{0};
  if (op == Op::reduce_prod) return Number{1};
  return std::nullopt;
}

}  // namespace

Array reduce(Op op, const Array& x, const TensorType& type) {
  return with_number_type(x.dtype(), [&]<class Number>() {
    Array out(type);
    std::vector<std::optional<Number>> totals(static_cast<size_t>(out.size()), identity_of<Number>(op));
    // Reduced axes have size 1 in the result, so broadcasting it back shows where each element belongs.
    int64_t next = 0;
    for (const int64_t position : broadcast_positions(type.shape, x.shape())) {
      std::optional<Number>& total = totals[static_cast<size_t>(position)];
      const auto element = x.get<Number>(next++);
      total = total ? combine(op, *total, element) : element;
    }
    next = 0;
    for (const std::optional<Number>& total : totals) out.set(next++, total.value_or(0));
    return out;
  });
}

Array cumsum(const Array& x) {
  return with_number_type(x.dtype(), [&]<class Number>() {
    Array out = x;
    const int64_t width = x.shape()[-1];
    Number total = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      total = i % width == 0 ? x.get<Number>(i) : plus(total, x.get<Number>(i));
      out.set(i, total);
    }
    return out;
  });
}

}  // namespace weft::detail::reference
