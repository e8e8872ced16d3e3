#include <weft/backends/cpu/executable.h>
#include <weft/backends/cpu/launch_cache.h>
#include <weft/backends/cpu/threads.h>
#include <weft/graph/compiler/kernel_info.h>
#include <weft/graph/compiler/overlap.h>

#include <algorithm>

namespace weft::detail::cpu {

CpuExecutable::CpuExecutable(Plan plan, std::vector<Tensor> constants)
    : plan_(std::move(plan)), constants_(std::move(constants)) {
  verify(plan_.program);  // cheap, and a mistake here would otherwise be silent corruption
  const Locator locator(plan_, constants_);
  LaunchCache launches(launches_);
  CacheModel cache(plan_.program, locator);
  steps_.reserve(plan_.program.steps.size());
  for (const Step& step : plan_.program.steps) {
    const size_t earlier = prefetches_.size();
    cache.run(step, prefetches_);
    if (steps_.empty()) {
      prefetches_.clear();
    } else {
      steps_.back().prefetch_count = static_cast<uint32_t>(prefetches_.size() - earlier);
    }
    const size_t operand_count = step.inputs.size() + step.outputs.size();
    steps_.push_back({&launches.launch_for(step), static_cast<uint32_t>(operand_count)});
    most_operands_ = std::max(most_operands_, operand_count);
    for (const View& view : step.inputs) locations_.push_back(locator.locate(view));
    for (const View& view : step.outputs) locations_.push_back(locator.locate(view));
  }
}

void CpuExecutable::run(std::span<void* const> addresses, void* arena) const {
  try {
    run_steps(addresses, arena);
  } catch (...) {
    if (std::ranges::any_of(plan_.program.steps, is_collective)) communicator().let_go();
    throw;
  }
}

void CpuExecutable::run_steps(std::span<void* const> addresses, void* arena) const {
  const FlushDenormals flush;
  SmallVector<std::byte*, kMaxKernelOperands> operands(most_operands_, boost::container::default_init);
  const Location* next = locations_.data();
  KernelLog* const log = KernelLog::current();
  const ColdOperand* cold = prefetches_.data();
  for (size_t step = 0; step < steps_.size(); ++step) {
    const auto& [launch, operand_count, prefetch_count] = steps_[step];
    for (size_t i = 0; i < prefetch_count; ++i) (cold++)->prefetch(addresses, arena);
    for (size_t i = 0; i < operand_count; ++i) operands[i] = (next++)->in(addresses, arena);
    const Operands given(operands.data());
    if (log == nullptr) [[likely]] {
      (*launch)(given);
    } else {
      log->record([&] { (*launch)(given); }, [&] { return info_of(plan_.program.steps[step]); });
    }
  }
}

}  // namespace weft::detail::cpu
