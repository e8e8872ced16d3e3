#include "backends/cuda/double/cudnn/operations.h"

#include <algorithm>
#include <array>
#include <limits>

#include "backends/cuda/double/numbers.h"
#include "support/inputs.h"

namespace weft::test::gpu::cudnn {
namespace {

using Name = Record::Name;

constexpr double kLowest = -std::numeric_limits<double>::infinity();

/// The row-major position in `shape` of each element of `to`, which it broadcasts to.
std::vector<int64_t> broadcast_positions(const Shape& shape, const Shape& to) {
  require(shape.rank() == to.rank() && detail::broadcasts_to(shape, to), shape, " does not broadcast to ",
          to);
  return offsets_of(View::dense(0, {shape, DType::f32}).broadcast(to));
}

Shape index_of(int64_t position, const Shape& shape) {
  Shape index = shape;
  for (int axis = shape.rank() - 1; axis >= 0; position /= shape[axis--])
    index[axis] = position % shape[axis];
  return index;
}

/// An element of the window as it lies on x for one element of y: their positions within a channel.
struct Tap {
  int64_t x, weight, y;
};

std::vector<Tap> taps_of(const Record& geometry, const Shape& x, const Shape& window, const Shape& y) {
  require(geometry.one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
          "the double does not flip windows");
  const Shape stride = geometry.all<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Shape dilation = geometry.all<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Shape padding = geometry.all<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  require(padding == geometry.all<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
          "with uneven padding, some engines give wrong results");
  std::vector<Tap> taps;
  for (int64_t result = 0; result < y.elements(); ++result) {
    for (int64_t weight = 0; weight < window.elements(); ++weight) {
      const Shape corner = index_of(result, y);
      const Shape within = index_of(weight, window);
      int64_t position = 0;
      bool is_inside = true;
      for (int axis = 0; axis < x.rank(); ++axis) {
        const int64_t at = corner[axis] * stride[axis] + within[axis] * dilation[axis] - padding[axis];
        is_inside = is_inside && at >= 0 && at < x[axis];
        position = position * x[axis] + at;
      }
      if (is_inside) taps.push_back({position, weight, result});
    }
  }
  return taps;
}

/// A convolution relates x, the weight and y, in that order. Each direction gives one from the other two.
struct Direction {
  Name geometry, alpha, beta;
  size_t result;
};

Array convolve(const Record& operation, const Direction& direction, std::vector<Array> tensors,
               Numerics numerics) {
  const Record& geometry = operation.part(direction.geometry);
  const View output = layout_of(*ports_of(operation).output);
  const DType precision = dtype_of(geometry.one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE));
  const auto factor = [&](Name name) {
    require(std::ssize(operation.all<char>(name)) == size_of(precision), "alpha and beta must be ",
            precision);
    return load(operation.all<char>(name).data(), precision, 0);
  };
  require(factor(direction.alpha) == 1 && factor(direction.beta) == 0,
          "the double lacks scaling and blending");
  if (numerics.rounds_to_tf32 && layout_of(*ports_of(operation).inputs[0]).dtype == DType::f32) {
    for (Array& input : tensors) std::ranges::transform(input.values, input.values.begin(), round_to_tf32);
  }

  tensors.insert(tensors.begin() + static_cast<ptrdiff_t>(direction.result), {output.shape});
  const Shape x = tensors[0].shape;
  const Shape weight = tensors[1].shape;
  const Shape y = tensors[2].shape;
  const std::vector<Tap> taps = taps_of(geometry, x.slice(2), weight.slice(2), y.slice(2));
  const Tap area{x.slice(2).elements(), weight.slice(2).elements(), y.slice(2).elements()};
  const int64_t outputs_per_group = y[1] / (x[1] / weight[1]);
  const size_t first = direction.result == 0 ? 1 : 0;
  const size_t second = direction.result == 2 ? 1 : 2;

  static uint64_t runs = 0;
  Inputs coin(runs++);
  std::array<Array, 2> sums{Array{output.shape}, Array{output.shape}};
  for (int64_t image = 0; image < x[0]; ++image) {
    for (int64_t out = 0; out < y[1]; ++out) {
      for (int64_t in = 0; in < weight[1]; ++in) {
        const Tap start{(image * x[1] + out / outputs_per_group * weight[1] + in) * area.x,
                        (out * weight[1] + in) * area.weight, (image * y[1] + out) * area.y};
        for (const Tap& tap : taps) {
          const std::array at{start.x + tap.x, start.weight + tap.weight, start.y + tap.y};
          sums[numerics.is_nondeterministic && coin.chance(0.5) ? 1 : 0].values[at[direction.result]] +=
              tensors[first].values[at[first]] * tensors[second].values[at[second]];
        }
      }
    }
  }
  std::ranges::transform(sums[0].values, sums[1].values, sums[0].values.begin(),
                         [&](double a, double b) { return rounded(a, precision) + rounded(b, precision); });
  return sums[0];
}

/// Of [batch, heads, rows, columns]. Each of b's heads may serve several of a's.
Array multiply(const Array& a, const Array& b, const Shape& shape) {
  const int64_t inner = a.shape[3];
  require(a.shape.with(3, b.shape[3]) == shape && b.shape[0] == shape[0] && shape[1] % b.shape[1] == 0 &&
              b.shape[2] == inner,
          a.shape, " times ", b.shape, " is not ", shape);
  Array product{shape};
  const int64_t columns = shape[3];
  for (int64_t row = 0; row < shape.slice(0, 3).elements(); ++row) {
    const int64_t matrix = row / shape[2] / (shape[1] / b.shape[1]);
    for (int64_t k = 0; k < inner; ++k) {
      for (int64_t column = 0; column < columns; ++column)
        product.values[row * columns + column] +=
            a.values[row * inner + k] * b.values[(matrix * inner + k) * columns + column];
    }
  }
  return product;
}

/// Subtracting and dividing follow the fused softmax, which gives 0 and not NaN for a row that is all -inf.
double apply(cudnnPointwiseMode_t mode, const std::array<double, 3>& operands) {
  const auto [x, b, t] = operands;
  switch (mode) {
    case CUDNN_POINTWISE_IDENTITY: return x;
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x == kLowest ? x : x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x == 0 ? x : x / b;
    case CUDNN_POINTWISE_EXP: return std::exp(x);
    case CUDNN_POINTWISE_LOG: return std::log(x);
    case CUDNN_POINTWISE_CMP_GE: return x >= b ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    default: break_rule("the double lacks pointwise mode ", static_cast<int>(mode));
  }
}

Array map(const Record& function, const std::vector<Array>& inputs, const Shape& shape) {
  const auto mode = function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  Array result{shape};
  if (mode == CUDNN_POINTWISE_GEN_INDEX) {
    const auto axis = static_cast<int>(function.one<int64_t>(CUDNN_ATTR_POINTWISE_AXIS));
    for (int64_t i = 0; i < shape.elements(); ++i)
      result.values[i] = static_cast<double>(index_of(i, shape)[axis]);
    return result;
  }
  std::vector<std::array<double, 3>> operands(result.values.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::vector<int64_t> positions = broadcast_positions(inputs[input].shape, shape);
    for (size_t i = 0; i < positions.size(); ++i) operands[i].at(input) = inputs[input].values[positions[i]];
  }
  std::ranges::transform(operands, result.values.begin(),
                         [&](const auto& some) { return apply(mode, some); });
  return result;
}

/// Along each axis, neighbours are combined in as many runs as `shape` has room for.
Array reduce(const Record& reduction, const Array& x, const Shape& shape) {
  const auto how = reduction.one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
  require(how == CUDNN_REDUCE_TENSOR_ADD || how == CUDNN_REDUCE_TENSOR_MAX,
          "the double lacks this reduction");
  Array result{shape};
  if (how == CUDNN_REDUCE_TENSOR_MAX) std::ranges::fill(result.values, kLowest);
  for (int64_t i = 0; i < x.shape.elements(); ++i) {
    const Shape index = index_of(i, x.shape);
    int64_t position = 0;
    for (int axis = 0; axis < shape.rank(); ++axis)
      position = position * shape[axis] + index[axis] / (x.shape[axis] / shape[axis]);
    double& total = result.values[position];
    total = how == CUDNN_REDUCE_TENSOR_MAX ? std::max(total, x.values[i]) : total + x.values[i];
  }
  return result;
}

/// The same memory under other sizes and strides. Attention only ever swaps the last two axes.
Array reshape(const Array& x, const View& from, const View& to) {
  const Shape swap{0, 1, 3, 2};
  require(from.transposed(swap).shape == to.shape && from.transposed(swap).strides == to.strides,
          "the double reshapes only to transpose");
  Array result{to.shape};
  std::ranges::transform(offsets_of(View::dense(0, from.type()).transposed(swap)), result.values.begin(),
                         [&](int64_t position) { return x.values[position]; });
  return result;
}

/// The output's comes last.
std::vector<Name> port_names(cudnnBackendDescriptorType_t type) {
  switch (type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW};
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
              CUDNN_ATTR_OPERATION_MATMUL_CDESC};
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
              CUDNN_ATTR_OPERATION_POINTWISE_TDESC, CUDNN_ATTR_OPERATION_POINTWISE_YDESC};
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC};
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC};
    default: break_rule("the double lacks operation ", static_cast<int>(type));
  }
}

}  // namespace

Ports ports_of(const Record& operation) {
  std::vector<Name> names = port_names(operation.type);
  Ports ports{.inputs = {}, .output = &operation.part(names.back())};
  names.pop_back();
  for (const Name name : names) {
    if (operation.parts.contains(name)) ports.inputs.push_back(&operation.part(name));
  }
  return ports;
}

Array compute(const Record& operation, std::vector<Array> inputs, Numerics numerics) {
  const Ports ports = ports_of(operation);
  const View output = layout_of(*ports.output);
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return convolve(
          operation,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
           CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 2},
          std::move(inputs), numerics);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return convolve(operation,
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 0},
                      std::move(inputs), numerics);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return convolve(operation,
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 1},
                      std::move(inputs), numerics);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return multiply(inputs[0], inputs[1], output.shape);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return map(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR), inputs, output.shape);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return reduce(operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC), inputs[0], output.shape);
    default: return reshape(inputs[0], layout_of(*ports.inputs[0]), output);
  }
}

}  // namespace weft::test::gpu::cudnn
