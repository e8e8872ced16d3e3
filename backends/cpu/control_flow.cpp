#include <weft/backends/cpu/control_flow.h>
#include <weft/backends/cpu/executable.h>
#include <weft/graph/compiler/loop_operands.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

using Addresses = LoopOperands::Addresses;

auto prepare_body(const Step& step, size_t position) {
  return std::make_shared<const CpuExecutable>(*step.bodies[position]);
}

void copy_bytes(const void* from, void* to, int64_t bytes) {
  std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
}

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
    void* arena = x.at<void>(loop.arena_position());
    Addresses addresses = loop.for_first_turn(x.data());
    const auto goes_on = [&] {
      bool answer = false;
      condition->run(span_of(loop.for_condition(addresses, &answer)), arena);
      return answer;
    };
    while (goes_on()) {
      body->run(span_of(addresses), arena);
      loop.carry_over(addresses);
    }
    loop.finish(addresses, &copy_bytes);
  };
}

Launch prepare_scan(const Step& step) {
  return [body = prepare_body(step, 0), loop = LoopOperands(step),
          length = std::get<ScanAttrs>(step.attrs).length](Operands x) {
    Addresses addresses = loop.for_first_turn(x.data());
    for (int64_t turn = 0; turn < length; ++turn) {
      loop.move_to(turn, x.data(), addresses);
      body->run(span_of(addresses), x.at<void>(loop.arena_position()));
      loop.carry_over(addresses);
    }
    loop.finish(addresses, &copy_bytes);
  };
}

}  // namespace weft::detail::cpu
