#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/sequence.h>
#include <weft/graph/compiler/kernel_info.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// Fewer are quicker to launch one by one.
constexpr size_t kFewestStepsInGraph = 4;

}  // namespace

Sequence::Sequence(std::shared_ptr<const Plan> plan, const Target& target, TensorSpan constants)
    : plan_(std::move(plan)), gpu_(target.gpu) {
  prepare_steps(target, std::vector(plan_->program.buffers.size(), kVectorBytes), constants);
  cut_into_segments();
}

Sequence::Sequence(std::shared_ptr<const Plan> plan, const Target& target,
                   std::span<const int64_t> alignments)
    : plan_(std::move(plan)), gpu_(target.gpu) {
  prepare_steps(target, alignments, {});
  cut_into_segments();
}

void Sequence::prepare_steps(const Target& outer, std::span<const int64_t> alignments, TensorSpan constants) {
  const Program& program = plan_->program;
  verify(program);  // cheap, and a mistake here would otherwise be silent corruption
  const Locator locator(*plan_, constants);
  Target target{outer.gpu, outer.kernels, outer.options, {}};
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    const int32_t base = locator.locate({.buffer = id}).base;
    target.alignments.push_back(base >= 0 ? alignments[base] : kVectorBytes);
  }

  // The steps of a body that is called many times differ only in where their operands lie.
  std::map<std::pair<const void*, std::vector<int64_t>>, std::shared_ptr<const Launch>> repeated;
  for (const Step& step : program.steps) {
    PreparedStep& prepared = steps_.emplace_back();
    std::vector<int64_t> aligned;
    for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
      for (const View& view : *views) {
        prepared.operands.push_back(locator.locate(view));
        aligned.push_back(target.alignment_of(view));
      }
    }
    const void* origin = step.kernel.get();
    if (!step.bodies.empty()) origin = step.bodies.front().get();
    std::shared_ptr<const Launch>& launch = repeated[{origin, std::move(aligned)}];
    if (!launch || origin == nullptr) launch = std::make_shared<const Launch>(prepare(step, target));
    prepared.launch = launch;
    workspace_bytes_ = std::max(workspace_bytes_, launch->workspace_bytes);
  }
}

void Sequence::cut_into_segments() {
  const std::vector<Step>& steps = plan_->program.steps;
  const auto last_check = std::find_if(steps.rbegin(), steps.rend(), [](const Step& step) {
    return step.op != nullptr && can_fail(*step.op, step.attrs);
  });
  const size_t steps_to_check = steps.rend() - last_check;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const bool is_capturable = steps_[i].launch->is_capturable;
    if (i == 0 || segments_.back().ends_checks || segments_.back().is_capturable != is_capturable)
      segments_.push_back({.begin = i, .is_capturable = is_capturable});
    Segment& segment = segments_.back();
    segment.end = i + 1;
    segment.ends_checks = segment.end == steps_to_check;
    for (const Location& operand : steps_[i].operands) {
      if (operand.base >= 0) segment.addresses_used.push_back(operand.base);
    }
  }
  for (Segment& segment : segments_) {
    std::vector<int32_t>& used = segment.addresses_used;
    std::ranges::sort(used);
    used.erase(std::ranges::unique(used).begin(), used.end());
  }
}

bool Sequence::is_capturable() const { return std::ranges::all_of(segments_, &Segment::is_capturable); }

void Sequence::run(const Frame& frame) const {
  for (const Segment& segment : segments_) {
    const auto queue_segment = [&] { queue(frame, segment.begin, segment.end); };
    if (segment.is_capturable && segment.end - segment.begin >= kFewestStepsInGraph &&
        KernelLog::current() == nullptr) {
      thread_local std::vector<void*> used;
      used.assign({frame.arena, frame.workspace});
      for (const int32_t position : segment.addresses_used) used.push_back(frame.addresses[position]);
      segment.graphs.run(gpu_.stream(), used, queue_segment);
    } else {
      queue_segment();
    }
    if (segment.ends_checks) gpu_.service<Failures>().throw_if_any();
  }
}

void Sequence::queue(const Frame& frame, size_t begin, size_t end) const {
  KernelLog* const log = KernelLog::current();
  SmallVector<std::byte*, kMaxKernelOperands> operands;
  for (size_t i = begin; i < end; ++i) {
    const Launch& launch = *steps_[i].launch;
    if (!launch.queue) continue;
    operands.clear();
    for (const Location& operand : steps_[i].operands)
      operands.push_back(operand.in(frame.addresses, frame.arena));
    const Call call{gpu_.stream(), span_of(operands), static_cast<std::byte*>(frame.workspace)};
    if (log == nullptr) [[likely]] {
      launch.queue(call);
      continue;
    }
    gpu_.synchronize();
    const auto launch_and_wait = [&] {
      launch.queue(call);
      gpu_.synchronize();
    };
    log->record(launch_and_wait, [&] { return info_of(plan_->program.steps[i]); });
  }
}

}  // namespace weft::detail::cuda
