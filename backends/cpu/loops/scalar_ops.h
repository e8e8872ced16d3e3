#pragma once

#include <weft/core/dtype.h>
#include <weft/graph/compiler/kernel.h>

#include <cmath>
#include <type_traits>

// What the kernel IR's less obvious ops mean for one element.
namespace weft::detail::cpu {

/// The unsigned integer with the size of T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// The type in which adding and multiplying T is defined even when it overflows.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, Bits<T>>;

/// Calls `f.template operator()<T>()` with the C++ type of a register.
template <class F>
[[gnu::always_inline]] inline void with_register_type(DType type, F&& f) {
  switch (type) {
    case DType::f32: return f.template operator()<float>();
    case DType::f64: return f.template operator()<double>();
    case DType::u32: return f.template operator()<uint32_t>();
    case DType::i64: return f.template operator()<int64_t>();
    default: return f.template operator()<int32_t>();
  }
}

template <Reduction Kind, class T>
constexpr T combine(T total, T next) {
  if constexpr (Kind == Reduction::sum) {
    return static_cast<T>(static_cast<Wrapping<T>>(total) + static_cast<Wrapping<T>>(next));
  } else if constexpr (Kind == Reduction::product) {
    return static_cast<T>(static_cast<Wrapping<T>>(total) * static_cast<Wrapping<T>>(next));
  } else {
    const bool is_better = Kind == Reduction::max ? next > total : next < total;
    return is_better || std::isnan(next) ? next : total;
  }
}

/// Calls `f.template operator()<Kind>()`.
template <class F>
[[gnu::always_inline]] inline void with_reduction(Reduction kind, F&& f) {
  switch (kind) {
    case Reduction::sum: return f.template operator()<Reduction::sum>();
    case Reduction::product: return f.template operator()<Reduction::product>();
    case Reduction::max: return f.template operator()<Reduction::max>();
    case Reduction::min: return f.template operator()<Reduction::min>();
  }
}

/// `ScalarOp::call` on `count` registers of `type`. `b` is read only by functions of two arguments.
void call_function(Function function, DType type, const void* a, const void* b, void* result, int64_t count);

}  // namespace weft::detail::cpu
