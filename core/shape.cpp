#include <weft/core/error.h>
#include <weft/core/shape.h>

#include <algorithm>
#include <numeric>
#include <ostream>

namespace weft {

Shape Shape::slice(int first, int last) const {
  const auto clamp = [&](int axis) { return std::clamp(axis < 0 ? axis + rank_ : axis, 0, rank_); };
  Shape part;
  for (int axis = clamp(first); axis < clamp(last); ++axis) part.push_back((*this)[axis]);
  return part;
}

Shape Shape::with(int axis, int64_t size) const {
  Shape changed = *this;
  changed[axis] = size;
  return changed;
}

Shape Shape::followed_by(const Shape& other) const {
  Shape joined = *this;
  for (const int64_t size : other) joined.push_back(size);
  return joined;
}

void Shape::fail_axis(int axis) const {
  detail::resolve_axis("shape", axis, *this);
  std::terminate();  // resolve_axis throws for every axis that gets here
}

void Shape::fail_rank() { fail("shape: a tensor has at most ", kMaxRank, " axes; merge some with reshape"); }

std::string to_string(const Shape& shape) { return "[" + detail::join(shape) + "]"; }

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

namespace detail {

std::vector<int> resolve_axes(std::string_view op, const Axes& axes, const Shape& shape) {
  std::vector<int> resolved;
  if (axes.all_) {
    resolved.resize(shape.rank());
    std::iota(resolved.begin(), resolved.end(), 0);
  }
  for (const int64_t given : axes.list_) {
    const int axis = resolve_axis(op, static_cast<int>(given), shape);
    if (std::ranges::count(resolved, axis) != 0) {
      fail(op, ": axes ", axes.list_, " name axis ", axis, " of shape ", shape,
           " twice; name each axis once");
    }
    resolved.push_back(axis);
  }
  return resolved;
}

int resolve_axis(std::string_view op, int axis, const Shape& shape) {
  const int rank = shape.rank();
  if (rank == 0) fail(op, ": axis ", axis, " was asked of shape [], which has none; pass a tensor with axes");
  if (axis < -rank || axis >= rank) {
    fail(op, ": axis ", axis, " is out of range for shape ", shape, "; use ", -rank, " to ", rank - 1);
  }
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  const Shape& other = a_is_longer ? b : a;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (result[axis] == 1) {
      result[axis] = other[axis];
    } else if (other[axis] != 1 && other[axis] != result[axis]) {
      fail(op, ": cannot broadcast shapes ", a, " and ", b, ": axis ", axis, " has sizes ", a[axis], " and ",
           b[axis], "; counted from the last axis, sizes must be equal or 1");
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.rank() > to.rank()) return false;
  for (int axis = -from.rank(); axis < 0; ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis]) return false;
  }
  return true;
}

void check_sizes(std::string_view op, const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  int64_t elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail(op, ": shape ", shape, " has a negative size; sizes must be 0 or more");
    // An empty axis is passed over: the strides of the others must still be representable.
    if (__builtin_mul_overflow(elements, std::max<int64_t>(size, 1), &elements) || elements > kMaxElements) {
      fail(op, ": shape ", shape, " is too large; a tensor has at most 2^56 elements");
    }
  }
}

}  // namespace detail
}  // namespace weft
