#include <weft/backends/cpu/executable.h>
#include <weft/backends/cpu/threads.h>
#include <weft/graph/compiler/kernel_info.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace weft::detail::cpu {

CpuExecutable::CpuExecutable(Plan plan, std::vector<Tensor> constants)
    : plan_(std::move(plan)),
      constants_(std::move(constants)),
      argument_count_(static_cast<int32_t>(
          std::ranges::count(plan_.program.buffers, BufferInfo::Role::input, &BufferInfo::role) -
          std::ssize(constants_))) {
  verify(plan_.program);  // cheap, and a mistake here would otherwise be silent corruption
  launches_.reserve(plan_.program.steps.size());
  std::unordered_map<const Kernel*, std::shared_ptr<const Launch>> loops;
  for (const Step& step : plan_.program.steps) {
    std::shared_ptr<const Launch>& launch = loops[step.kernel.get()];
    if (!launch || !step.kernel) launch = std::make_shared<const Launch>(prepare(step));
    launches_.push_back({launch, step.inputs.size() + step.outputs.size()});
    most_operands_ = std::max(most_operands_, launches_.back().operand_count);
    for (const View& view : step.inputs) locations_.push_back(locate(view));
    for (const View& view : step.outputs) locations_.push_back(locate(view));
  }
}

CpuExecutable::Location CpuExecutable::locate(const View& view) const {
  if (view.buffer == kCountingBuffer) return {Location::kAbsolute, view.offset};
  const int64_t offset = view.offset * size_of(view.dtype);
  const BufferInfo& buffer = plan_.program.buffers[view.buffer];
  if (buffer.role == BufferInfo::Role::temporary)
    return {Location::kArena, plan_.offsets[view.buffer] + offset};
  if (buffer.role == BufferInfo::Role::output) return {argument_count_ + buffer.position, offset};
  if (buffer.position < argument_count_) return {buffer.position, offset};
  const void* constant = data_of("compile", constants_[buffer.position - argument_count_]);
  return {Location::kAbsolute, reinterpret_cast<intptr_t>(constant) + offset};
}

void CpuExecutable::run(std::span<void* const> addresses, void* arena) const {
  const FlushDenormals flush;
  SmallVector<std::byte*, kMaxKernelOperands> operands(most_operands_, boost::container::default_init);
  const Location* next = locations_.data();
  KernelLog* const log = KernelLog::current();
  for (size_t step = 0; step < launches_.size(); ++step) {
    const auto& [launch, operand_count] = launches_[step];
    for (size_t i = 0; i < operand_count; ++i) {
      const auto [base, offset] = *next++;
      const void* start = base >= 0 ? addresses[base] : (base == Location::kArena ? arena : nullptr);
      operands[i] = std::bit_cast<std::byte*>(reinterpret_cast<intptr_t>(start) + offset);
    }
    const Operands given(operands.data());
    if (log == nullptr) [[likely]] {
      (*launch)(given);
    } else {
      log->record([&] { (*launch)(given); }, [&] { return info_of(plan_.program.steps[step]); });
    }
  }
}

}  // namespace weft::detail::cpu
