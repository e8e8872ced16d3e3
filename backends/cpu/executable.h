#pragma once

#include <weft/backends/cpu/launch.h>
#include <weft/core/backend.h>
#include <weft/graph/compiler/draw.h>
#include <weft/graph/compiler/locations.h>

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
  int64_t kernel_count() const override { return std::ssize(launches_); }
  std::string describe() const override { return to_string(plan_); }
  std::string draw() const override { return to_dot(plan_); }

 private:
  struct PreparedStep {
    std::shared_ptr<const Launch> launch;
    size_t operand_count;
  };

  void run_steps(std::span<void* const> addresses, void* arena) const;

  Plan plan_;
  std::vector<Tensor> constants_;
  size_t most_operands_ = 0;
  std::vector<PreparedStep> launches_;
  std::vector<Location> locations_;  // each step's operands in turn
};

}  // namespace weft::detail::cpu
