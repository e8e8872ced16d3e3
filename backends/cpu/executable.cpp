#include <weft/backends/cpu/executable.h>
#include <weft/backends/cpu/threads.h>
#include <weft/graph/compiler/kernel_info.h>
#include <weft/graph/compiler/overlap.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail::cpu {

CpuExecutable::CpuExecutable(Plan plan, std::vector<Tensor> constants)
    : plan_(std::move(plan)), constants_(std::move(constants)) {
  verify(plan_.program);  // cheap, and a mistake here would otherwise be silent corruption
  const Locator locator(plan_, constants_);
  launches_.reserve(plan_.program.steps.size());
  std::unordered_map<const void*, std::shared_ptr<const Launch>> prepared;
  for (const Step& step : plan_.program.steps) {
    // The repeats of a called body's step share its loop or its subgraphs' plans.
    const void* shared =
        step.bodies.empty() ? static_cast<const void*>(step.kernel.get()) : step.bodies[0].get();
    std::shared_ptr<const Launch>& launch = prepared[shared];
    if (!launch || shared == nullptr) launch = std::make_shared<const Launch>(prepare(step));
    launches_.push_back({launch, step.inputs.size() + step.outputs.size()});
    most_operands_ = std::max(most_operands_, launches_.back().operand_count);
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
  for (size_t step = 0; step < launches_.size(); ++step) {
    const auto& [launch, operand_count] = launches_[step];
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
