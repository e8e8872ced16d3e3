#include <weft/backends/cpu/control_flow.h>
#include <weft/backends/cpu/executable.h>
#include <weft/core/ops/control.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

using Addresses = SmallVector<void*, 64>;

auto prepare_body(const Step& step, size_t position) {
  return std::make_shared<const CpuExecutable>(*step.bodies[position]);
}

/// A loop's operands, which but for the arena at their end are in the order that its body takes them.
///
/// The first turn reads the initial carries and writes the results. Later turns update the results in place.
class LoopOperands {
 public:
  explicit LoopOperands(const Step& step)
      : inputs_(step.inputs.size()), arena_(inputs_ + step.outputs.size() - 1) {
    for (size_t i = 0; i < carry_count(step.attrs); ++i)
      carry_bytes_.push_back(step.inputs[i].type().bytes());
  }

  size_t input_count() const { return inputs_; }
  Addresses for_first_turn(Operands x) const { return {x.data(), x.data() + arena_}; }
  void* arena(Operands x) const { return x.at<void>(arena_); }

  void carry_over(Addresses& addresses) const {
    std::copy_n(addresses.data() + inputs_, carry_bytes_.size(), addresses.data());
  }

  /// After no turn at all, the results are the initial carries.
  void finish(const Addresses& addresses) const {
    for (size_t i = 0; i < carry_bytes_.size(); ++i) {
      if (addresses[i] == addresses[inputs_ + i]) continue;
      std::copy_n(static_cast<const std::byte*>(addresses[i]), carry_bytes_[i],
                  static_cast<std::byte*>(addresses[inputs_ + i]));
    }
  }

 private:
  size_t inputs_;
  size_t arena_;
  std::vector<int64_t> carry_bytes_;
};

}  // namespace

Launch prepare_cond(const Step& step) {
  return [if_true = prepare_body(step, 0), if_false = prepare_body(step, 1),
          arena = step.inputs.size() + step.outputs.size() - 1](Operands x) {
    const Addresses addresses(x.data() + 1, x.data() + arena);
    (*x.at<bool>(0) ? if_true : if_false)->run(span_of(addresses), x.at<void>(arena));
  };
}

Launch prepare_while(const Step& step) {
  return [condition = prepare_body(step, 0), body = prepare_body(step, 1),
          loop = LoopOperands(step)](Operands x) {
    Addresses addresses = loop.for_first_turn(x);
    Addresses for_condition;
    const auto goes_on = [&] {
      bool answer = false;
      for_condition.assign(addresses.data(), addresses.data() + loop.input_count());
      for_condition.push_back(&answer);
      condition->run(span_of(for_condition), loop.arena(x));
      return answer;
    };
    while (goes_on()) {
      body->run(span_of(addresses), loop.arena(x));
      loop.carry_over(addresses);
    }
    loop.finish(addresses);
  };
}

Launch prepare_scan(const Step& step) {
  const auto& scan = std::get<ScanAttrs>(step.attrs);
  std::vector<std::pair<size_t, int64_t>>
      stepped;  // each sequence and stack among the operands, and its entries' bytes
  const auto note = [&](size_t operand, const View& view) {
    stepped.emplace_back(operand, view.shape.slice(1).elements() * size_of(view.dtype));
  };
  for (size_t i = scan.carries; i < scan.carries + scan.sequences; ++i) note(i, step.inputs[i]);
  for (size_t i = scan.carries; i + 1 < step.outputs.size(); ++i)
    note(step.inputs.size() + i, step.outputs[i]);

  return [body = prepare_body(step, 0), loop = LoopOperands(step), stepped, length = scan.length,
          reverse = scan.reverse](Operands x) {
    Addresses addresses = loop.for_first_turn(x);
    for (int64_t turn = 0; turn < length; ++turn) {
      const int64_t entry = reverse ? length - 1 - turn : turn;
      for (const auto& [operand, bytes] : stepped)
        addresses[operand] = x.at<std::byte>(operand) + entry * bytes;
      body->run(span_of(addresses), loop.arena(x));
      loop.carry_over(addresses);
    }
    loop.finish(addresses);
  };
}

}  // namespace weft::detail::cpu
