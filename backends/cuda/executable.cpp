#include <weft/backends/cuda/collectives.h>
#include <weft/backends/cuda/executable.h>
#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/sequence.h>
#include <weft/graph/compiler/draw.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// Its arena is the plan's, followed by one workspace that all launches share.
class CudaExecutable final : public Executable {
 public:
  CudaExecutable(Plan plan, std::vector<Tensor> constants, const Target& target)
      : gpu_(target.gpu),
        failures_(gpu_.service<Failures>()),
        plan_(std::make_shared<const Plan>(std::move(plan))),
        constants_(std::move(constants)),
        sequence_(plan_, target, constants_) {}

  void run(std::span<void* const> addresses, void* arena) const override {
    const auto locked = gpu_.lock();
    try {
      sequence_.run({addresses, arena, static_cast<std::byte*>(arena) + aligned_size(plan_->arena_bytes)});
    } catch (...) {
      let_go_of_collectives(gpu_, *plan_);
      failures_.forget();
      throw;
    }
  }

  int64_t arena_bytes() const override {
    return aligned_size(plan_->arena_bytes) + sequence_.workspace_bytes();
  }
  std::vector<MemoryUse> largest_buffers() const override {
    std::vector<MemoryUse> uses = detail::largest_buffers(*plan_);
    if (const int64_t bytes = sequence_.workspace_bytes(); bytes > 0)
      uses.insert(std::ranges::lower_bound(uses, bytes, std::greater(), &MemoryUse::bytes),
                  {bytes, "the kernels' workspace"});
    return uses;
  }
  int64_t kernel_count() const override { return sequence_.step_count(); }
  std::string describe() const override {
    return concat(*plan_, "workspace: ", sequence_.workspace_bytes(), " bytes\n");
  }
  std::string draw() const override { return to_dot(*plan_); }

 private:
  Gpu& gpu_;
  Failures& failures_;
  std::shared_ptr<const Plan> plan_;
  std::vector<Tensor> constants_;
  Sequence sequence_;
};

}  // namespace

std::shared_ptr<const Executable> make_executable(Gpu& gpu, Plan plan, std::vector<Tensor> constants) {
  const auto locked = gpu.lock();
  KernelBatch kernels(gpu);
  auto executable = std::make_shared<const CudaExecutable>(std::move(plan), std::move(constants),
                                                           Target{gpu, kernels, cuda_options(), {}});
  kernels.compile();
  return executable;
}

}  // namespace weft::detail::cuda
