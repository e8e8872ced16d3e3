#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>

#include <type_traits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/block_copy.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/transpose-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float* column_address(const BlockCopy& copy, uint64_t column) {
  const int64_t panel_stride = copy.panel_stride == 0 ? kTileColumns : copy.panel_stride;
  return copy.to + column / kTileColumns * panel_stride + column % kTileColumns;
}

template <class T>
void copy_contiguous_rows(const BlockCopy copy) {
  const Floats scale = splat(copy.scale);
  for (int64_t row = 0; row < copy.rows; ++row) {
    const T* from = static_cast<const T*>(copy.from.data) + row * copy.from.row_stride;
    for_each_vector(copy.columns, [&](int64_t column, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats values = lanes.load(from + column) * scale;
      float* to = column_address(copy, column) + row * copy.to_stride;
      __builtin_prefetch(from + column + 2 * copy.from.row_stride);
      __builtin_prefetch(to + 2 * copy.to_stride, 1);
      copy.pad ? store(values, to) : lanes.store(values, to);
    });
  }
}

template <class T>
void copy_repeated_columns(const BlockCopy copy) {
  for (int64_t row = 0; row < copy.rows; ++row) {
    const T element = static_cast<const T*>(copy.from.data)[row * copy.from.row_stride];
    const Floats values = splat(copy.scale * hwy::ConvertScalarTo<float>(element));
    for_each_vector(copy.columns, [&](int64_t column, auto lanes) WEFT_INLINE_LAMBDA {
      float* to = column_address(copy, column) + row * copy.to_stride;
      copy.pad ? store(values, to) : lanes.store(values, to);
    });
  }
}

/// Copies the square at `row` and `column`. At the right edge it repeats the last column.
template <class T, class Lanes>
HWY_INLINE void copy_square(const BlockCopy& copy, int64_t row, int64_t column, Lanes rows) {
  const int64_t columns = copy.columns - column;
  const T* from = static_cast<const T*>(copy.from.data) + column * copy.from.column_stride + row;
  Floats square[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    square[i] = rows.load(from);
    if (i + 1 < columns) from += copy.from.column_stride;
  }
  transpose(square);

  const Floats scale = splat(copy.scale);
  const auto write = [&](auto lanes) WEFT_INLINE_LAMBDA {
    float* to = column_address(copy, column) + row * copy.to_stride;
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i, to += copy.to_stride) {
      if (i < rows.count()) lanes.store(square[i] * scale, to);
    }
  };
  copy.pad || columns >= kLanes ? write(Whole{}) : write(Partial{static_cast<size_t>(columns)});
}

/// Returns how many rows it copied: partial loads of narrow types would be too much code.
template <class T>
int64_t copy_contiguous_columns(const BlockCopy copy) {
  constexpr bool kTakesRemainder = std::is_same_v<T, float>;
  const int64_t whole_rows = copy.rows / kLanes * kLanes;
  for (int64_t column = 0; column < copy.columns; column += kLanes) {
    for (int64_t row = 0; row < whole_rows; row += kLanes) copy_square<T>(copy, row, column, Whole{});
    if constexpr (kTakesRemainder) {
      const auto rest = static_cast<size_t>(copy.rows - whole_rows);
      if (rest > 0) copy_square<T>(copy, whole_rows, column, Partial{rest});
    }
  }
  return kTakesRemainder ? copy.rows : whole_rows;
}

template <class T>
void copy_elements(const BlockCopy copy, int64_t first_row) {
  const int64_t width = copy.pad ? round_up(copy.columns, kLanes) : copy.columns;
  for (int64_t row = first_row; row < copy.rows; ++row) {
    const T* from = static_cast<const T*>(copy.from.data) + row * copy.from.row_stride;
    for (int64_t column = 0; column < width; ++column) {
      column_address(copy, column)[row * copy.to_stride] =
          column < copy.columns
              ? copy.scale * hwy::ConvertScalarTo<float>(from[column * copy.from.column_stride])
              : 0;
    }
  }
}

template <class T>
void copy_from(const BlockCopy& copy) {
  if (copy.from.column_stride == 1) {
    copy_contiguous_rows<T>(copy);
  } else if (copy.from.column_stride == 0) {
    copy_repeated_columns<T>(copy);
  } else {
    copy_elements<T>(copy, copy.from.row_stride == 1 ? copy_contiguous_columns<T>(copy) : 0);
  }
}

}  // namespace

void copy_block(const BlockCopy& copy) {
  switch (copy.from.dtype) {
    case DType::bool_: return copy_from<uint8_t>(copy);
    case DType::bf16: return copy_from<hwy::bfloat16_t>(copy);
    case DType::f16: return copy_from<hwy::float16_t>(copy);
    default: return copy_from<float>(copy);
  }
}

void sum_rows(const float* from, int64_t count, int64_t stride, int64_t width, float* to) {
  for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Floats sum = hn::Zero(kFloats);
    for (int64_t row = 0; row < count; ++row) sum += lanes.load(from + row * stride + i);
    lanes.store(sum, to + i);
  });
}

void narrow_floats(const float* from, int64_t count, DType dtype, uint16_t* to) {
  const auto narrow = [&]<class T>(hn::Rebind<T, FloatTag> tag, T* halves) HWY_ATTR {
    for_each_vector(count, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      hn::StoreN(hn::DemoteTo(tag, lanes.load(from + i)), tag, halves + i, lanes.count());
    });
  };
  if (dtype == DType::bf16) {
    narrow({}, reinterpret_cast<hwy::bfloat16_t*>(to));
  } else {
    narrow({}, reinterpret_cast<hwy::float16_t*>(to));
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(copy_block);
HWY_EXPORT(sum_rows);
HWY_EXPORT(narrow_floats);

void copy_block(const BlockCopy& copy) { WEFT_DISPATCH(copy_block)(copy); }

void sum_rows(const float* from, int64_t count, int64_t stride, int64_t width, float* to) {
  WEFT_DISPATCH(sum_rows)(from, count, stride, width, to);
}

void narrow_floats(const float* from, int64_t count, DType dtype, uint16_t* to) {
  WEFT_DISPATCH(narrow_floats)(from, count, dtype, to);
}

}  // namespace weft::detail::cpu
#endif
