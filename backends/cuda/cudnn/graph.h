#pragma once

#include <weft/backends/cuda/cudnn/descriptor.h>
#include <weft/backends/cuda/launch.h>

#include <string>
#include <variant>
#include <vector>

namespace weft::detail::cuda::cudnn {

/// A tensor in a `OperationGraph`.
struct Value {
  Descriptor descriptor;
  int64_t id;
  View layout;
};

/// One of cuDNN's operation graphs. Each operation is given the value that it writes, and returns it.
class OperationGraph {
 public:
  using Constant = std::variant<float, int32_t>;

  /// What a launch must be told of each value that is not a temporary.
  struct Bindings {
    std::vector<int64_t> operand_ids;
    std::vector<int64_t> constant_ids;
    std::vector<Constant> constants;
  };

  explicit OperationGraph(const Target& target) : target_(target) {}

  /// A tensor in device memory.
  Value operand(const View& view);
  /// A tensor that only passes from one operation to another. Its strides say which axis is innermost.
  Value temporary(const View& layout);
  Value temporary(const TensorType& type) { return temporary(View::dense(0, type)); }
  /// A scalar of rank 4, which is passed from the host.
  Value constant(Constant value);

  /// Of the convolution from `x` to `y`, writes the tensor that `op` gives. Their axes are in cuDNN's order:
  /// [batch, channels, size...] and [out, in / groups, window...].
  void convolution(Op op, const ConvAttrs& attrs, const Value& x, const Value& weight, const Value& y);
  Value matmul(const Value& a, const Value& b, const Value& to);
  Value pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs, const Value& to,
                  DType precision = DType::f32);
  /// Each element's position along `axis`, as i32.
  Value positions(const Value& x, int64_t axis);
  /// Along the axes that are shorter in `to`.
  Value reduce(cudnnReduceTensorOp_t how, const Value& x, const Value& to);
  /// `x` with its last two axes swapped.
  Value transpose(const Value& x, DType dtype);

  const Target& target() const { return target_; }
  std::span<const Descriptor> operations() const { return operations_; }
  /// In the order that a launch takes their addresses.
  std::span<const View> operands() const { return operands_; }
  const Bindings& bindings() const { return bindings_; }
  /// Graphs with one signature can share a plan.
  const std::string& signature() const { return signature_; }

 private:
  enum class Storage : uint8_t { device, none, host };

  Value add_tensor(const View& layout, Storage storage, int64_t alignment);
  Value add_pointwise(Descriptor& function, const std::vector<Value>& inputs, const Value& to);
  /// Connects `values` to the operation's `ports`, and finalises it.
  void add_operation(Descriptor& operation, std::span<const Descriptor::Name> ports,
                     const std::vector<Value>& values);

  const Target& target_;
  int64_t last_id_ = 0;
  std::vector<Descriptor> operations_;
  std::vector<View> operands_;
  Bindings bindings_;
  std::string signature_;
};

}  // namespace weft::detail::cuda::cudnn
