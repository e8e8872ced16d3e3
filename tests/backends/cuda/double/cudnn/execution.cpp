#include "backends/cuda/double/cudnn/execution.h"

#include <algorithm>

#include "backends/cuda/double/cudnn/operations.h"
#include "backends/cuda/double/memory.h"
#include "backends/cuda/double/numbers.h"

namespace weft::test::gpu::cudnn {
namespace {

constexpr int64_t kWorkspaceAlignment = 16;

int64_t id_of(const Record& tensor) { return tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

Array read(const void* address, const View& layout) {
  Array array{layout.shape};
  std::ranges::transform(offsets_of(layout), array.values.begin(),
                         [&](int64_t offset) { return load(address, layout.dtype, offset); });
  return array;
}

/// A tensor in device memory.
struct Operand {
  void* address;
  View layout;
  int64_t alignment;
  bool is_written;

  int64_t bytes() const { return (offsets_of(layout).back() + 1) * size_of(layout.dtype); }
};

class Execution {
 public:
  Execution(const Record& plan, const Record& arguments)
      : workspace_(arguments.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)),
        workspace_bytes_(plan.one<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {
    const Record& engine =
        plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINECFG_ENGINE);
    operations_ = engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH).parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (const auto note : engine.all<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE)) {
      if (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) numerics_.is_nondeterministic = true;
      if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)
        numerics_.rounds_to_tf32 = true;
    }
    for (const auto& operation : operations_) {
      const Ports ports = ports_of(*operation);
      for (const Record* input : ports.inputs) bind_tensor(*input, arguments, false);
      bind_tensor(*ports.output, arguments, true);
    }
    require(arguments.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                operands_.size() + scalars_.size(),
            "the variant pack must list each tensor that is not virtual, once, and no other");
  }

  void operator()() const {
    check_memory();
    std::map<int64_t, Array> arrays = scalars_;
    for (const auto& [id, operand] : operands_) {
      if (!operand.is_written) arrays[id] = read(operand.address, operand.layout);
    }
    for (const auto& operation : operations_) {
      const Ports ports = ports_of(*operation);
      std::vector<Array> inputs;
      for (const Record* input : ports.inputs) {
        require(arrays.contains(id_of(*input)), "tensor ", id_of(*input), " is read before it is written");
        inputs.push_back(arrays[id_of(*input)]);
      }
      Array& result = arrays[id_of(*ports.output)] = compute(*operation, std::move(inputs), numerics_);
      const DType dtype = layout_of(*ports.output).dtype;
      for (double& value : result.values) value = rounded(value, dtype);
    }
    for (const auto& [id, operand] : operands_) {
      if (!operand.is_written) continue;
      const double* value = arrays[id].values.data();
      for (const int64_t offset : offsets_of(operand.layout))
        store(operand.address, operand.layout.dtype, offset, *value++);
    }
  }

 private:
  void bind_tensor(const Record& tensor, const Record& arguments, bool is_written) {
    if (tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) return;
    const int64_t id = id_of(tensor);
    const auto ids = arguments.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto found = std::ranges::find(ids, id);
    require(found != ids.end(), "the variant pack lacks tensor ", id);
    void* const address = arguments.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(found - ids.begin());
    if (tensor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
      require_host("a tensor that is passed by value", address);
      scalars_[id] = read(address, layout_of(tensor));
    } else {
      operands_.try_emplace(id, address, layout_of(tensor),
                            tensor.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT), is_written);
    }
  }

  void check_memory() const {
    // First, or a workspace that is too small would be blamed on whichever tensor happens to follow it.
    use_workspace(workspace_, workspace_bytes_, kWorkspaceAlignment);
    for (const auto& [id, operand] : operands_) {
      require_device(detail::concat("tensor ", id), operand.address, operand.bytes(), operand.alignment);
      require(!overlap(operand.address, operand.bytes(), workspace_, workspace_bytes_), "tensor ", id,
              " overlaps the workspace");
      if (!operand.is_written) continue;
      for (const auto& [other_id, other] : operands_) {
        require(other_id == id || !overlap(operand.address, operand.bytes(), other.address, other.bytes()),
                "tensor ", id, ", which is written, overlaps tensor ", other_id);
      }
    }
  }

  Record::Parts operations_;
  Numerics numerics_;
  std::map<int64_t, Operand> operands_;
  std::map<int64_t, Array> scalars_;
  void* workspace_;
  int64_t workspace_bytes_;
};

}  // namespace

std::function<void()> work_of(const Record& plan, const Record& arguments) {
  return Execution(plan, arguments);
}

}  // namespace weft::test::gpu::cudnn
