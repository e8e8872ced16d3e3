#pragma once

#include <weft/graph/compiler/plan.h>

#include <bit>
#include <cstddef>

namespace weft::detail {

/// Where an operand lies: an offset in bytes from one of the caller's addresses, from the arena, or from
/// nothing.
struct Location {
  static constexpr int32_t kArena = -1;
  static constexpr int32_t kAbsolute = -2;

  int32_t base;
  intptr_t offset;

  std::byte* in(std::span<void* const> addresses, void* arena) const {
    const void* start = base >= 0 ? addresses[base] : (base == kArena ? arena : nullptr);
    return std::bit_cast<std::byte*>(reinterpret_cast<intptr_t>(start) + offset);
  }
};

class Locator {
 public:
  /// `constants` stand for the plan's last inputs, which the caller then leaves out of its addresses.
  Locator(const Plan& plan, TensorSpan constants);

  /// A counting view's address is its offset.
  Location locate(const View& view) const;

 private:
  const Plan& plan_;
  TensorSpan constants_;
  int32_t argument_count_;
};

}  // namespace weft::detail
