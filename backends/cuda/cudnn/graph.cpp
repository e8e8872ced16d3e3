#include <weft/backends/cuda/cudnn/graph.h>
#include <weft/core/error.h>

#include <array>

namespace weft::detail::cuda::cudnn {

namespace {

using Name = Descriptor::Name;

cudnnDataType_t data_type(DType dtype) {
  switch (dtype) {
    case DType::bool_: return CUDNN_DATA_BOOLEAN;
    case DType::i32: return CUDNN_DATA_INT32;
    case DType::bf16: return CUDNN_DATA_BFLOAT16;
    case DType::f16: return CUDNN_DATA_HALF;
    case DType::f32: return CUDNN_DATA_FLOAT;
    case DType::f64: return CUDNN_DATA_DOUBLE;
    default: fail("cuDNN: cannot compute with ", dtype);
  }
}

std::span<const int64_t> entries(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// cuDNN has a set of names for each direction of a convolution.
struct ConvolutionNames {
  cudnnBackendDescriptorType_t operation;
  Name geometry, alpha, beta;
  std::array<Name, 3> ports;  // x, weight, y
};

constexpr ConvolutionNames kForward{
    CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}};

constexpr ConvolutionNames kDataGradient{
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}};

constexpr ConvolutionNames kWeightGradient{
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}};

Descriptor pointwise_function(cudnnPointwiseMode_t mode, DType precision) {
  return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, data_type(precision));
}

}  // namespace

Value OperationGraph::operand(const View& view) {
  Value value = add_tensor(view, Storage::device, target_.alignment_of(view));
  operands_.push_back(view);
  bindings_.operand_ids.push_back(value.id);
  return value;
}

Value OperationGraph::temporary(const View& layout) {
  return add_tensor(layout, Storage::none, kVectorBytes);
}

Value OperationGraph::constant(Constant value) {
  const DType dtype = std::holds_alternative<float>(value) ? DType::f32 : DType::i32;
  Value scalar = add_tensor(View::dense(0, {{1, 1, 1, 1}, dtype}), Storage::host, size_of(dtype));
  bindings_.constant_ids.push_back(scalar.id);
  bindings_.constants.push_back(value);
  return scalar;
}

void OperationGraph::convolution(Op op, const ConvAttrs& attrs, const Value& x, const Value& weight,
                                 const Value& y) {
  const DType precision = widen_half(x.layout.dtype);
  // The number of groups is implied by the channels of x and the weight.
  Descriptor geometry(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  geometry.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, data_type(precision))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{attrs.size.rank()})
      .set_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, entries(attrs.stride))
      .set_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, entries(attrs.dilation))
      .set_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, entries(attrs.pad_before))
      .set_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, entries(attrs.pad_after))
      .finalize();

  const ConvolutionNames& names = op == Op::conv                 ? kForward
                                  : op == Op::conv_data_gradient ? kDataGradient
                                                                 : kWeightGradient;
  Descriptor operation(names.operation);
  operation.set(names.geometry, geometry);
  if (precision == DType::f64) {
    operation.set(names.alpha, 1.0).set(names.beta, 0.0);
  } else {
    operation.set(names.alpha, 1.0F).set(names.beta, 0.0F);
  }
  signature_ += concat("convolution ", attrs.stride, attrs.dilation, attrs.pad_before, attrs.pad_after);
  add_operation(operation, names.ports, {x, weight, y});
}

Value OperationGraph::matmul(const Value& a, const Value& b, const Value& to) {
  Descriptor product(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  product.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT).finalize();
  constexpr std::array kPorts{CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
                              CUDNN_ATTR_OPERATION_MATMUL_CDESC};
  add_operation(
      Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_MATMUL_DESC, product),
      kPorts, {a, b, to});
  return to;
}

Value OperationGraph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs, const Value& to,
                                DType precision) {
  signature_ += concat("pointwise ", static_cast<int>(mode), ' ', precision);
  return add_pointwise(pointwise_function(mode, precision).finalize(), inputs, to);
}

Value OperationGraph::positions(const Value& x, int64_t axis) {
  const Value to = temporary({x.layout.shape, DType::i32});
  signature_ += concat("positions ", axis);
  Descriptor function = pointwise_function(CUDNN_POINTWISE_GEN_INDEX, DType::f32);
  return add_pointwise(function.set(CUDNN_ATTR_POINTWISE_AXIS, axis).finalize(), {x}, to);
}

Value OperationGraph::reduce(cudnnReduceTensorOp_t how, const Value& x, const Value& to) {
  Descriptor reduction(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  reduction.set(CUDNN_ATTR_REDUCTION_OPERATOR, how)
      .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .finalize();
  constexpr std::array kPorts{CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC};
  signature_ += concat("reduce ", static_cast<int>(how));
  add_operation(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                    .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction),
                kPorts, {x, to});
  return to;
}

Value OperationGraph::transpose(const Value& x, DType dtype) {
  View layout = x.layout.transposed({0, 1, 3, 2});
  layout.dtype = dtype;
  Value to = temporary(layout);
  constexpr std::array kPorts{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC};
  Descriptor operation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
  add_operation(operation, kPorts, {x, to});
  return to;
}

Value OperationGraph::add_tensor(const View& layout, Storage storage, int64_t alignment) {
  Value value{Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR), ++last_id_, layout};
  value.descriptor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, value.id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(layout.dtype))
      .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, entries(layout.shape))
      .set_all(CUDNN_ATTR_TENSOR_STRIDES, entries(layout.strides))
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, storage == Storage::none)
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, storage == Storage::host)
      .finalize();
  signature_ +=
      concat(layout.type(), " by ", layout.strides, ' ', static_cast<int>(storage), ' ', alignment, '\n');
  return value;
}

Value OperationGraph::add_pointwise(Descriptor& function, const std::vector<Value>& inputs, const Value& to) {
  constexpr std::array kPorts{CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                              CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  std::vector<Value> values{to};
  values.insert(values.end(), inputs.begin(), inputs.end());
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  add_operation(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function), kPorts, values);
  return to;
}

void OperationGraph::add_operation(Descriptor& operation, std::span<const Name> ports,
                                   const std::vector<Value>& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    operation.set(ports[i], values[i].descriptor);
    signature_ += concat(' ', static_cast<int>(ports[i]), '=', values[i].id);
  }
  signature_ += '\n';
  operations_.push_back(operation.finalize());
}

}  // namespace weft::detail::cuda::cudnn
