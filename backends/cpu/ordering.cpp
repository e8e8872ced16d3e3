#include <weft/backends/cpu/loops/scalar_ops.h>
#include <weft/backends/cpu/ordering.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/elements.h>
#include <weft/core/host_memory.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

void for_row_ranges(const Shape& shape, FunctionRef<void(int64_t begin, int64_t end)> body) {
  constexpr int64_t kElementsPerTask = 8192;
  if (shape.elements() > 0)
    parallel_for_ranges(shape.elements() / shape[-1], kElementsPerTask / shape[-1] + 1, body);
}

template <class T>
void running_sums(const T* x, int64_t width, T* out) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Wide total = 0;
  for (int64_t i = 0; i < width; ++i) {
    total = combine<Reduction::sum, Wide>(total, x[i]);
    out[i] = static_cast<T>(total);
  }
}

/// An integer that orders elements of any dtype as `argsort` does.
template <class T>
int64_t sort_key(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    const auto real = convert_element<double>(value);
    if (std::isnan(real)) return std::numeric_limits<int64_t>::max();
    // Positive floats are ordered as their bits are. Going by the magnitude makes the two zeros equal.
    const auto magnitude = std::bit_cast<int64_t>(std::abs(real));
    return real < 0 ? -magnitude : magnitude;
  }
}

/// A key and its position. Ties go by position, so any sorting algorithm is stable.
using Entry = std::pair<int64_t, int64_t>;

template <class T>
int64_t position_of_first(const T* values, int64_t width, int64_t reversal) {
  Entry first{sort_key(values[0]) ^ reversal, 0};
  for (int64_t i = 1; i < width; ++i) {
    if (const int64_t key = sort_key(values[i]) ^ reversal; key < first.first) [[unlikely]]
      first = {key, i};
  }
  return first.second;
}

void write_leading(std::span<Entry> entries, int64_t count, int64_t* positions) {
  const auto last = entries.begin() + count;
  std::nth_element(entries.begin(), last, entries.end());
  std::sort(entries.begin(), last);
  std::transform(entries.begin(), last, positions, [](const Entry& entry) { return entry.second; });
}

}  // namespace

Launch prepare_cumsum(const Step& step) {
  return [type = step.inputs[0].type()](Operands x) {
    const int64_t width = type.shape[-1];
    for_row_ranges(type.shape, [&](int64_t begin, int64_t end) {
      with_register_type(type.dtype, [&]<class T>() {
        for (int64_t row = begin; row < end; ++row)
          running_sums(x.at<T>(0) + row * width, width, x.at<T>(1) + row * width);
      });
    });
  };
}

Launch prepare_argsort(const Step& step) {
  return [type = step.inputs[0].type(), attrs = std::get<SortAttrs>(step.attrs)](Operands x) {
    const int64_t width = type.shape[-1];
    const int64_t reversal = attrs.descending ? ~int64_t{0} : 0;
    for_row_ranges(type.shape, [&](int64_t begin, int64_t end) {
      if (attrs.count == 1) {
        return with_element_type(type.dtype, [&]<class T>() {
          for (int64_t row = begin; row < end; ++row)
            x.at<int64_t>(1)[row] = position_of_first(x.at<T>(0) + row * width, width, reversal);
        });
      }
      const HostBlock scratch(width * static_cast<int64_t>(sizeof(Entry)));
      const std::span entries(scratch.data<Entry>(), width);
      for (int64_t row = begin; row < end; ++row) {
        with_element_type(type.dtype, [&]<class T>() {
          const T* values = x.at<T>(0) + row * width;
          for (int64_t i = 0; i < width; ++i) entries[i] = {sort_key(values[i]) ^ reversal, i};
        });
        write_leading(entries, attrs.count, x.at<int64_t>(1) + row * attrs.count);
      }
    });
  };
}

}  // namespace weft::detail::cpu
