#include <weft/backends/cpu/backend.h>
#include <weft/backends/cpu/executable.h>
#include <weft/backends/cpu/threads.h>
#include <weft/graph/compiler/early_updates.h>
#include <weft/graph/compiler/fuse.h>
#include <weft/graph/compiler/lower.h>
#include <weft/graph/compiler/simplify.h>

namespace weft::detail::cpu {
namespace {

class CpuBackend final : public HostBackend {
 public:
  int thread_count() const override { return cpu::thread_count(); }
  void set_thread_count(int count) override { cpu::set_thread_count(count); }

  Closure lower(const Graph& graph) override {
    return detail::lower(simplify(graph), Device::cpu(), &claims);
  }

  std::shared_ptr<const Executable> compile(const Closure& lowered, const CompileOptions& options) override {
    Program program =
        fuse(lowered.graph,
             {.accepts = &accepts, .merge_loops = options.optimize, .workspace_bytes = workspace_bytes});
    if (options.optimize) update_early(program, options.donations);
    return std::make_shared<CpuExecutable>(plan_memory(std::move(program), options), lowered.captures);
  }
};

}  // namespace

Backend& backend() {
  static Backend& instance = *new CpuBackend;  // never destroyed: static tensors may outlive any other object
  return instance;
}

}  // namespace weft::detail::cpu
