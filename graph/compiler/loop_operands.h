#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/compiler/program.h>

#include <cstddef>

namespace weft::detail {

/// The addresses that the body of a `while_loop` or `scan` step takes, turn by turn. They are the step's
/// `operands`, but for the arena at their end.
///
/// The first turn reads the initial carries and writes the results. Later turns update the results in place.
class LoopOperands {
 public:
  using Addresses = SmallVector<void*, 64>;

  /// One of a scan's sequences or stacks.
  struct Stepped {
    size_t operand;
    int64_t entry_bytes;
  };

  explicit LoopOperands(const Step& step);

  size_t arena_position() const { return arena_; }
  std::span<const Stepped> stepped() const { return stepped_; }

  Addresses for_first_turn(std::byte* const* operands) const { return {operands, operands + arena_}; }
  /// What a `while_loop`'s condition takes before the turn that `addresses` are for.
  Addresses for_condition(const Addresses& addresses, void* answer) const;
  /// Points a scan's sequences and stacks at the entries of this turn.
  void move_to(int64_t turn, std::byte* const* operands, Addresses& addresses) const;
  /// After a turn.
  void carry_over(Addresses& addresses) const;
  /// After no turn at all, the results are copies of the initial carries.
  void finish(const Addresses& addresses,
              FunctionRef<void(const void* from, void* to, int64_t bytes)> copy) const;

 private:
  size_t inputs_;
  size_t arena_;
  std::vector<int64_t> carry_bytes_;
  std::vector<Stepped> stepped_;
  int64_t first_entry_ = 0;
  int64_t direction_ = 1;
};

}  // namespace weft::detail
