#include <weft/core/elements.h>
#include <weft/distributed/mpi/combine.h>

#include <algorithm>
#include <array>
#include <cfenv>

namespace weft::detail::mpi {
namespace {

constexpr int64_t kBlock = 1024;  // elements whose running results stay in the nearest cache

template <class T>
T add(T a, T b) {
  if constexpr (std::is_signed_v<T> && std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + static_cast<std::make_unsigned_t<T>>(b));
  } else {
    return static_cast<T>(a + b);
  }
}

template <class Stored>
void combine_block(Combine combine, std::span<const std::byte* const> parts, int64_t first, int64_t count,
                   Stored* result) {
  using Wide = std::conditional_t<Half<Stored>, float, Stored>;
  std::array<Wide, kBlock> totals;  // NOLINT(cppcoreguidelines-pro-type-member-init): the first fold fills it
  const auto fold = [&](const std::byte* part, const auto& step) {
    const Stored* elements = reinterpret_cast<const Stored*>(part) + first;
    for (int64_t i = 0; i < count; ++i) totals[i] = step(totals[i], convert_element<Wide>(elements[i]));
  };
  fold(parts[0], [](const Wide& /*unset*/, Wide b) { return b; });
  for (const std::byte* part : parts.subspan(1)) {
    if (combine == Combine::max) {
      fold(part, [](Wide a, Wide b) { return a != a || a > b ? a : b; });
    } else if (combine == Combine::min) {
      fold(part, [](Wide a, Wide b) { return a != a || a < b ? a : b; });
    } else {
      fold(part, [](Wide a, Wide b) { return add(a, b); });
    }
  }
  if constexpr (std::is_floating_point_v<Wide>) {
    if (combine == Combine::mean) {
      for (int64_t i = 0; i < count; ++i) totals[i] /= static_cast<Wide>(parts.size());
    }
  }
  for (int64_t i = 0; i < count; ++i) result[first + i] = convert_element<Stored>(totals[i]);
}

}  // namespace

void combine_parts(Combine combine, DType dtype, std::span<const std::byte* const> parts, int64_t count,
                   std::byte* result) {
  // Chance decides which thread gets here, and some flush denormals.
  std::fenv_t callers_mode;
  std::fegetenv(&callers_mode);
  std::fesetenv(FE_DFL_ENV);
  with_element_type(dtype, [&]<class Stored>() {
    for (int64_t first = 0; first < count; first += kBlock)
      combine_block(combine, parts, first, std::min(kBlock, count - first),
                    reinterpret_cast<Stored*>(result));
  });
  std::fesetenv(&callers_mode);
}

}  // namespace weft::detail::mpi
