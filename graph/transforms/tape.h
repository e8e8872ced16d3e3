#pragma once

#include <weft/core/ir/trace.h>

#include <optional>
#include <vector>

namespace weft::detail {

/// Reverse-mode differentiation of the ops that are applied between its construction and `backward`.
///
/// It marks a place in the open trace, or opens an eager one, and later walks back to that place applying
/// gradient rules. Those are ordinary ops, recorded after the others, so an enclosing tape can differentiate
/// them.
class Tape {
 public:
  Tape();

  /// A stand-in for `x` to differentiate with respect to. Other uses of `x` count as constants.
  Tensor watch(const Tensor& x);

  /// Ends the recording, and keeps it so that `backward` can be called any number of times.
  void keep();

  /// The cotangent of each watched tensor, in order; undefined where no output depends on it.
  /// An undefined entry of `cotangents` is zero. Call it once, unless the tape is kept.
  std::vector<Tensor> backward(TensorSpan outputs, TensorSpan cotangents);

 private:
  struct Slot {
    bool is_active = false;  // whether it is a float that varies with a watched tensor
    bool is_masked = false;  // whether a `where` may have zeroed part of its cotangent
    Tensor cotangent;
  };

  void end();
  void mark_active_values();
  bool is_active(ValueId value) const {
    return value >= first_value_ && slots_[value - first_value_].is_active;
  }
  Slot& slot(ValueId value) { return slots_[value - first_value_]; }
  void accumulate(ValueId value, const Tensor& cotangent, bool is_masked);
  void pull_back(const Node& node);

  std::optional<Trace> own_trace_;
  Trace& trace_;
  TraceId trace_id_;
  size_t first_node_;
  std::optional<size_t> end_node_;
  bool is_kept_ = false;
  ValueId first_value_;
  std::vector<ValueId> watched_;
  std::vector<Slot> slots_;  // for the values from first_value_ on
};

}  // namespace weft::detail
