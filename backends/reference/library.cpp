#include <weft/backends/reference/kernels.h>

#include <algorithm>
#include <numeric>

namespace weft::detail::reference {
namespace {

template <class Number>
std::vector<Number> elements_of(const Array& x) {
  std::vector<Number> elements(static_cast<size_t>(x.size()));
  int64_t next = 0;
  for (Number& element : elements) element = x.get<Number>(next++);
  return elements;
}

/// For each element of [outer, m, inner], the position in `table` [outer, n, inner] that `indices` name.
Positions indexed_positions(const Shape& table, const Array& indices, IndexKind kind) {
  std::vector<int64_t> rows = elements_of<int64_t>(indices);
  for (int64_t& row : rows) row = checked_index(kind, row, table[1]);

  const Shape picked = table.with(1, indices.shape()[1]);
  const Positions index_positions = broadcast_positions(indices.shape(), picked);
  Positions positions = strided_positions(picked, strides_of(table).with(1, 0));
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] += rows[static_cast<size_t>(index_positions[i])] * table[2];
  }
  return positions;
}

template <class Number>
bool sorts_before(Number a, Number b) {
  return a < b || (a == a && b != b);
}

}  // namespace

Array matmul(Operands operands, const MatmulAttrs& attrs, const TensorType& type) {
  const Shape& a_shape = operands[0]->shape();
  const Shape& b_shape = operands[1]->shape();
  const Shape batch = type.shape.slice(0, -2);
  const Positions a_matrices = broadcast_positions(a_shape.slice(0, -2), batch);
  const Positions b_matrices = broadcast_positions(b_shape.slice(0, -2), batch);
  const int64_t m = type.shape[-2];
  const int64_t n = type.shape[-1];
  const int64_t k = a_shape[attrs.transpose_a ? -2 : -1];

  return with_number_type(type.dtype, [&]<class Number>() {
    const auto a_elements = elements_of<Number>(*operands[0]);
    const auto b_elements = elements_of<Number>(*operands[1]);
    Array out(type);
    int64_t next = 0;
    for (size_t matrix = 0; matrix < a_matrices.size(); ++matrix) {
      const Number* a = a_elements.data() + a_matrices[matrix] * m * k;
      const Number* b = b_elements.data() + b_matrices[matrix] * k * n;
      for (int64_t i = 0; i < m; ++i) {
        for (int64_t j = 0; j < n; ++j) {
          Number total = operands.size() > 2 ? operands[2]->get<Number>(j) : 0;
          for (int64_t p = 0; p < k; ++p) {
            total = plus(total, times(a[attrs.transpose_a ? p * m + i : i * k + p],
                                      b[attrs.transpose_b ? j * k + p : p * n + j]));
          }
          out.set(next++, total);
        }
      }
    }
    return out;
  });
}

Array gather(const Array& x, const Array& indices, IndexKind kind) {
  return pick(x, indexed_positions(x.shape(), indices, kind), x.shape().with(1, indices.shape()[1]));
}

Array scatter_add(const Array& x, const Array& indices, const Array& updates, IndexKind kind) {
  return with_number_type(x.dtype(), [&]<class Number>() {
    std::vector<Number> totals = elements_of<Number>(x);
    int64_t next = 0;
    for (const int64_t position : indexed_positions(x.shape(), indices, kind)) {
      Number& total = totals[static_cast<size_t>(position)];
      total = plus(total, updates.get<Number>(next++));
    }
    Array out = x;
    next = 0;
    for (const Number total : totals) out.set(next++, total);
    return out;
  });
}

Array scatter(const Array& x, const Array& indices, const Array& updates) {
  Array out = x;
  int64_t next = 0;
  for (const int64_t position : indexed_positions(x.shape(), indices, IndexKind::position)) {
    out.copy_element(position, updates, next++);
  }
  return out;
}

Array check_indices(const Array& indices, const BoundAttrs& bound) {
  for (const int64_t index : elements_of<int64_t>(indices)) checked_index(bound.kind, index, bound.size);
  return indices;
}

Array argsort(const Array& x, const SortAttrs& attrs, const TensorType& type) {
  return with_number_type(x.dtype(), [&]<class Number>() {
    Array out(type);
    const int64_t width = x.shape()[-1];
    int64_t next = 0;
    for (int64_t row = 0; row < x.size(); row += width) {
      Positions order(static_cast<size_t>(width));
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
        const auto a = x.get<Number>(row + i);
        const auto b = x.get<Number>(row + j);
        return attrs.descending ? sorts_before(b, a) : sorts_before(a, b);
      });
      order.resize(static_cast<size_t>(attrs.count));
      for (const int64_t position : order) out.set(next++, position);
    }
    return out;
  });
}

}  // namespace weft::detail::reference
