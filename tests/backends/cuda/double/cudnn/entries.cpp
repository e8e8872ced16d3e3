#include <weft/backends/cuda/cudnn/descriptor.h>

#include <algorithm>

#include "backends/cuda/double/cudnn/attention_engine.h"
#include "backends/cuda/double/cudnn/deviceless.h"
#include "backends/cuda/double/cudnn/execution.h"
#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/stream.h"

// Descriptors are the real cuDNN's, which checks them, ranks engines and plans convolutions. The double keeps
// a record of each, and computes from those what a plan would.
namespace weft::test::gpu::cudnn {
namespace {

using Descriptor = cudnnBackendDescriptor_t;
using Name = Record::Name;
using Type = cudnnBackendAttributeType_t;
using detail::cuda::cudnn::kGraphHandle;
using detail::cuda::cudnn::kPlanHandle;

constexpr Name kSavedPlan = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;

struct Library {
  std::map<Descriptor, std::shared_ptr<Record>> records;
  Handles<cudnnHandle_t, cudaStream_t> streams{"cuDNN handle"};
};

Library& library() {
  static auto& state = lasting<Library>();
  return state;
}

const std::shared_ptr<Record>& record_of(Descriptor descriptor) {
  require(library().records.contains(descriptor), "the descriptor was never created, or has been destroyed");
  return library().records.at(descriptor);
}

const std::shared_ptr<Record>& final_record_of(Descriptor descriptor) {
  require(record_of(descriptor)->is_final, "the descriptor is used before it is finalised");
  return record_of(descriptor);
}

cudaStream_t& stream_of(cudnnHandle_t handle) { return library().streams[handle]; }

size_t element_bytes(Type type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR: return sizeof(int64_t);
    default: return sizeof(int32_t);
  }
}

cudnnStatus_t create_handle(cudnnHandle_t* handle) {
  require_no_capture();
  *handle = library().streams.add();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
  require_stream(stream);
  stream_of(handle) = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t create(cudnnBackendDescriptorType_t type, Descriptor* descriptor) {
  const cudnnStatus_t status = cudnnBackendCreateDescriptor(type, descriptor);
  if (status == CUDNN_STATUS_SUCCESS) library().records[*descriptor] = std::make_shared<Record>(type);
  return status;
}

cudnnStatus_t destroy(Descriptor descriptor) {
  require(library().records.erase(descriptor) == 1,
          "the descriptor was never created, or has been destroyed");
  return cudnnBackendDestroyDescriptor(descriptor);
}

cudnnStatus_t set_attribute(Descriptor descriptor, Name name, Type type, int64_t count,
                            const void* elements) {
  Record& record = *record_of(descriptor);
  require(!record.is_final, "the descriptor is already finalised");
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    Record::Parts& parts = record.parts[name] = {};
    for (const Descriptor part : std::span(static_cast<const Descriptor*>(elements), count))
      record.is_invented |= parts.emplace_back(final_record_of(part))->is_invented;
  } else {
    record.values[name].assign(static_cast<const char*>(elements), count * element_bytes(type));
  }
  if (name == kSavedPlan) record.is_invented = true;
  if (record.is_invented || type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  return cudnnBackendSetAttribute(descriptor, name, type, count, elements);
}

cudnnStatus_t finalize_plan(Descriptor descriptor, Record& plan) {
  stream_of(plan.one<cudnnHandle_t>(kPlanHandle));
  require_no_capture();
  if (plan.values.contains(kSavedPlan)) {
    const std::shared_ptr<Record> saved = deserialize(plan.values.at(kSavedPlan));
    if (!saved) return CUDNN_STATUS_BAD_PARAM;
    plan = *saved;
    return CUDNN_STATUS_SUCCESS;
  }
  int64_t workspace_bytes = kAttentionWorkspaceBytes;
  if (!plan.is_invented) {
    describe_device(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    if (const cudnnStatus_t status = cudnnBackendFinalize(descriptor); status != CUDNN_STATUS_SUCCESS)
      return status;
    workspace_bytes = workspace_bytes_of(descriptor);
  }
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, std::vector{workspace_bytes});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t finalize_by_type(Descriptor descriptor, Record& record) {
  switch (record.type) {
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: return finalize_plan(descriptor, record);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: stream_of(record.one<cudnnHandle_t>(kGraphHandle)); break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      record.is_invented = is_attention(record.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
      if (record.is_invented) return CUDNN_STATUS_SUCCESS;
      describe_device(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
      break;
    default: break;
  }
  return cudnnBackendFinalize(descriptor);
}

cudnnStatus_t finalize(Descriptor descriptor) {
  Record& record = *record_of(descriptor);
  const cudnnStatus_t status = finalize_by_type(descriptor, record);
  record.is_final = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t get_ranking(Descriptor descriptor, int64_t limit, int64_t* count, Descriptor* configurations) {
  const Record& heuristics = *record_of(descriptor);
  *count = 1;
  if (!heuristics.is_invented) {
    const cudnnStatus_t status =
        cudnnBackendGetAttribute(descriptor, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                 limit, count, static_cast<void*>(configurations));
    if (status != CUDNN_STATUS_SUCCESS) return status;
  }
  const Record::Parts& graph = heuristics.parts.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  for (const Descriptor configuration : std::span(configurations, std::min(limit, *count))) {
    Record engine = heuristics.is_invented ? attention_engine(*graph.front()) : engine_of(configuration);
    engine.parts[CUDNN_ATTR_ENGINE_OPERATION_GRAPH] = graph;
    engine.is_final = true;
    Record& record = *record_of(configuration);
    record.parts[CUDNN_ATTR_ENGINECFG_ENGINE] = {std::make_shared<const Record>(std::move(engine))};
    record.is_final = true;
    record.is_invented = heuristics.is_invented;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t get_attribute(Descriptor descriptor, Name name, Type type, int64_t limit, int64_t* count,
                            void* elements) {
  const Record& record = *final_record_of(descriptor);
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS)
    return get_ranking(descriptor, limit, count, static_cast<Descriptor*>(elements));
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    *count = 1;
    if (limit > 0) *record_of(*static_cast<Descriptor*>(elements)) = record.part(name);
    return CUDNN_STATUS_SUCCESS;
  }
  require(name == kSavedPlan || record.values.contains(name), "the double lacks attribute ",
          static_cast<int>(name));
  const std::string bytes = name == kSavedPlan ? serialize(record) : record.values.at(name);
  *count = static_cast<int64_t>(bytes.size() / element_bytes(type));
  if (limit > 0) bytes.copy(static_cast<char*>(elements), limit * element_bytes(type));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t execute(cudnnHandle_t handle, Descriptor plan, Descriptor arguments) {
  enqueue(stream_of(handle), "cudnnBackendExecute",
          work_of(*final_record_of(plan), *final_record_of(arguments)));
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace
}  // namespace weft::test::gpu::cudnn

void weft::test::gpu::add_cudnn(Vendor& table) {
  table.cudnnCreate = &cudnn::create_handle;
  table.cudnnSetStream = &cudnn::set_stream;
  table.cudnnBackendCreateDescriptor = &cudnn::create;
  table.cudnnBackendDestroyDescriptor = &cudnn::destroy;
  table.cudnnBackendSetAttribute = &cudnn::set_attribute;
  table.cudnnBackendGetAttribute = &cudnn::get_attribute;
  table.cudnnBackendFinalize = &cudnn::finalize;
  table.cudnnBackendExecute = &cudnn::execute;
}
