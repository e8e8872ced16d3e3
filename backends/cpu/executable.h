#pragma once

#include <weft/backends/cpu/launch.h>
#include <weft/backends/cpu/prefetch.h>
#include <weft/core/backend.h>
#include <weft/graph/compiler/draw.h>
#include <weft/graph/compiler/locations.h>

#include <deque>
#include <vector>

namespace weft::detail::cpu {

/// A plan with its kernels prepared. Running it is a walk down the list, working out addresses.
class CpuExecutable final : public Executable {
 public:
  /// `constants` stand for the plan's last inputs.
  explicit CpuExecutable(Plan plan, std::vector<Tensor> constants = {});

  void run(std::span<void* const> addresses, void* arena) const override;
  int64_t arena_bytes() const override { return plan_.arena_bytes; }
  std::vector<MemoryUse> largest_buffers() const override { return detail::largest_buffers(plan_); }
  int64_t kernel_count() const override { return std::ssize(steps_); }
  std::string describe() const override { return to_string(plan_); }
  std::string draw() const override { return to_dot(plan_); }

 private:
  struct PreparedStep {
    const Launch* launch;
    uint32_t operand_count;
    uint32_t prefetch_count = 0;  // of the next step's operands
  };

  void run_steps(std::span<void* const> addresses, void* arena) const;

  Plan plan_;
  std::vector<Tensor> constants_;
  size_t most_operands_ = 0;
  std::deque<Launch> launches_;
  std::vector<PreparedStep> steps_;
  // Each step's in turn.
  std::vector<Location> locations_;
  std::vector<ColdOperand> prefetches_;
};

}  // namespace weft::detail::cpu
