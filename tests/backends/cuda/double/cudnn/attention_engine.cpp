#include "backends/cuda/double/cudnn/attention_engine.h"

#include <algorithm>

#include "backends/cuda/double/cudnn/operations.h"

namespace weft::test::gpu::cudnn {
namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kVectorElements = 8;
constexpr int64_t kWidestHead = 256;

/// For a query, key or value, or a result or gradient that is shaped like one. It may be transposed.
void check_heads(const Record& tensor) {
  const View layout = layout_of(tensor);
  require(layout.dtype == DType::bf16 || layout.dtype == DType::f16, "attention needs bf16 or f16, not ",
          layout.dtype);
  require(tensor.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) >= kVectorBytes,
          "attention needs 16-byte alignment");
  const int width = layout.strides[3] == 1 ? 3 : 2;
  require(layout.strides[width] == 1, "each head's elements must be adjacent, but the strides are ",
          layout.strides);
  require(layout.shape[width] % kVectorElements == 0 && layout.shape[width] <= kWidestHead,
          "a head's width must be a multiple of 8 up to 256, not ", layout.shape[width]);
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    require(axis == width || layout.strides[axis] % kVectorElements == 0,
            "every head must be aligned, but the strides are ", layout.strides);
  }
}

bool is_product(const Record& operation) {
  return operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
}

/// Only the backward pass transposes.
bool is_backward(const Record::Parts& operations) {
  return std::ranges::any_of(operations, [](const auto& operation) {
    return operation->type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR;
  });
}

void check_bias_of_backward(const Record& pointwise) {
  const Record& function = pointwise.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  if (function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE) != CUDNN_POINTWISE_ADD) return;
  const Ports ports = ports_of(pointwise);
  require(ports.inputs[1]->flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE) ||
              layout_of(*ports.inputs[1]).shape.slice(2) == layout_of(*ports.output).shape.slice(2),
          "unless its bias has an element for each query and key, the backward pass gives wrong results");
}

}  // namespace

bool is_attention(const Record& graph) {
  return std::ranges::any_of(graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS),
                             [](const auto& operation) { return is_product(*operation); });
}

Record attention_engine(const Record& graph) {
  std::vector notes{CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
  const Record::Parts& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  for (const auto& operation : operations) {
    if (operation->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR && is_backward(operations))
      check_bias_of_backward(*operation);
    if (!is_product(*operation)) continue;
    const Ports ports = ports_of(*operation);
    for (const Record* tensor : {ports.inputs[0], ports.inputs[1], ports.output}) {
      if (tensor->flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
      if (tensor == ports.output && layout_of(*tensor).dtype == DType::f32) {
        notes.push_back(
            CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);  // blocks add to the query's gradient atomically
      } else {
        check_heads(*tensor);
      }
    }
  }
  Record engine{.type = CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  engine.set(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, notes);
  engine.set(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, std::vector{CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION});
  return engine;
}

}  // namespace weft::test::gpu::cudnn
