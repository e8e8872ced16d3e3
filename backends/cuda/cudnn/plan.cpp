#include <weft/backends/cuda/cudnn/plan.h>

namespace weft::detail::cuda::cudnn {

namespace {

struct Handle {
  cudnnHandle_t raw = nullptr;

  explicit Handle(const Gpu& gpu) {
    WEFT_CUDA_CALL(cudnnCreate, &raw);
    WEFT_CUDA_CALL(cudnnSetStream, raw, gpu.stream());
  }
};

}  // namespace

cudnnHandle_t handle_of(Gpu& gpu) { return gpu.service<Handle>().raw; }

Plan::Plan(cudnnHandle_t handle, Descriptor descriptor)
    : handle_(handle),
      descriptor_(std::move(descriptor)),
      workspace_bytes_(descriptor_.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {}

std::optional<Plan> Plan::build(Gpu& gpu, const Descriptor& engine_configuration) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  return finalize(gpu, plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine_configuration));
}

std::optional<Plan> Plan::load(Gpu& gpu, std::string_view saved) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  const cudnnStatus_t status =
      vendor().cudnnBackendSetAttribute(plan.raw(), CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                        CUDNN_TYPE_CHAR, std::ssize(saved), saved.data());
  return status == CUDNN_STATUS_SUCCESS ? finalize(gpu, plan) : std::nullopt;
}

std::optional<Plan> Plan::finalize(Gpu& gpu, Descriptor& descriptor) {
  if (!descriptor.set(kPlanHandle, handle_of(gpu)).try_finalize()) return std::nullopt;
  return Plan(handle_of(gpu), descriptor);
}

std::string Plan::save() const {
  constexpr auto kName = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  const std::vector<char> saved = descriptor_.get_all<char>(kName, descriptor_.count(kName, CUDNN_TYPE_CHAR));
  return {saved.begin(), saved.end()};
}

Launch Plan::launch(const OperationGraph& graph) const {
  std::vector<int64_t> ids = graph.bindings().operand_ids;
  ids.insert(ids.end(), graph.bindings().constant_ids.begin(), graph.bindings().constant_ids.end());
  const auto queue = [plan = *this, ids, constants = graph.bindings().constants](const Call& call) {
    SmallVector<const void*, 24> addresses(call.operands.begin(), call.operands.end());
    for (const OperationGraph::Constant& constant : constants) {
      std::visit([&](const auto& value) { addresses.push_back(&value); }, constant);
    }
    Descriptor arguments(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    arguments.set_all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, span_of(addresses))
        .set<const void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, call.workspace)
        .finalize();
    WEFT_CUDA_CALL(cudnnBackendExecute, plan.handle_, plan.descriptor_.raw(), arguments.raw());
  };
  return {.queue = queue, .workspace_bytes = workspace_bytes_};
}

}  // namespace weft::detail::cuda::cudnn
