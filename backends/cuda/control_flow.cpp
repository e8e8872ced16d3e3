#include <weft/backends/cuda/control_flow.h>
#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/sequence.h>
#include <weft/backends/cuda/transfers.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/graph/compiler/loop_operands.h>

#include <numeric>

namespace weft::detail::cuda {
namespace {

/// A longer scan is launched turn by turn: its graph would take longer to build than it could save.
constexpr int64_t kMostCapturedSteps = 4096;

/// Of the step's operands, apart from the arena at their end.
std::vector<int64_t> alignments_of(const Step& step, const Target& target) {
  std::vector<int64_t> alignments;
  for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
    for (const View& view : *views) alignments.push_back(target.alignment_of(view));
  }
  alignments.pop_back();
  return alignments;
}

auto prepare_body(const Step& step, size_t position, const Target& target,
                  std::span<const int64_t> alignments) {
  return std::make_shared<const Sequence>(step.bodies[position], target, alignments);
}

bool read_predicate(Gpu& gpu, const void* predicate) {
  uint8_t value = 0;
  download(gpu, predicate, &value, 1);
  return value != 0;
}

auto copier(Stream stream) {
  return [stream](const void* from, void* to, int64_t bytes) {
    WEFT_CUDA_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, stream);
  };
}

}  // namespace

Launch prepare_cond(const Step& step, const Target& target) {
  const std::vector<int64_t> alignments = alignments_of(step, target);
  const auto if_true = prepare_body(step, 0, target, std::span(alignments).subspan(1));
  const auto if_false = prepare_body(step, 1, target, std::span(alignments).subspan(1));
  const auto queue = [&gpu = target.gpu, if_true, if_false,
                      checks = can_fail(*step.op, step.attrs)](const Call& call) {
    // As a program's last check, it may change variables, even in a branch that checks nothing.
    if (checks) gpu.service<Failures>().throw_if_any();
    const SmallVector<void*, 64> addresses(call.operands.begin() + 1, call.operands.end() - 1);
    (read_predicate(gpu, call.at(0)) ? if_true : if_false)
        ->run({span_of(addresses), call.operands.back(), call.workspace});
  };
  return {queue, std::max(if_true->workspace_bytes(), if_false->workspace_bytes()), false};
}

// The predicate lies at the start of the workspace.
Launch prepare_while(const Step& step, const Target& target) {
  std::vector<int64_t> alignments = alignments_of(step, target);
  const auto body = prepare_body(step, 1, target, alignments);
  alignments.resize(step.inputs.size());
  alignments.push_back(kVectorBytes);
  const auto condition = prepare_body(step, 0, target, alignments);
  const auto queue = [&gpu = target.gpu, loop = LoopOperands(step), condition, body](const Call& call) {
    std::byte* workspace = call.workspace + kAllocationAlignment;
    LoopOperands::Addresses addresses = loop.for_first_turn(call.operands.data());
    const auto goes_on = [&] {
      const auto for_condition = loop.for_condition(addresses, call.workspace);
      condition->run({span_of(for_condition), call.operands.back(), workspace});
      gpu.service<Failures>().throw_if_any();  // a loop on what a failed step left might never end
      return read_predicate(gpu, call.workspace);
    };
    while (goes_on()) {
      body->run({span_of(addresses), call.operands.back(), workspace});
      loop.carry_over(addresses);
    }
    loop.finish(addresses, copier(call.stream));
  };
  return {queue, kAllocationAlignment + std::max(condition->workspace_bytes(), body->workspace_bytes()),
          false};
}

Launch prepare_scan(const Step& step, const Target& target) {
  const LoopOperands loop(step);
  std::vector<int64_t> alignments = alignments_of(step, target);
  for (const auto [operand, bytes] : loop.stepped())
    alignments[operand] = std::gcd(alignments[operand], bytes);
  const auto body = prepare_body(step, 0, target, alignments);
  const int64_t length = std::get<ScanAttrs>(step.attrs).length;
  const auto queue = [loop, body, length](const Call& call) {
    LoopOperands::Addresses addresses = loop.for_first_turn(call.operands.data());
    for (int64_t turn = 0; turn < length; ++turn) {
      loop.move_to(turn, call.operands.data(), addresses);
      body->queue({span_of(addresses), call.operands.back(), call.workspace});
      loop.carry_over(addresses);
    }
    loop.finish(addresses, copier(call.stream));
  };
  return {queue, body->workspace_bytes(),
          body->is_capturable() && length * body->step_count() <= kMostCapturedSteps};
}

}  // namespace weft::detail::cuda
