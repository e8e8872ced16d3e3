#include <weft/backends/reference/kernels.h>

namespace weft::detail::reference {
namespace {

/// One window's reading of one element that is not padding, as row-major positions among the spatial axes.
struct Tap {
  int64_t x = 0;
  int64_t window = 0;
  int64_t y = 0;
};

std::vector<Tap> taps_of(const ConvAttrs& attrs, const Shape& y_size) {
  std::vector<Tap> taps(1);
  for (int axis = 0; axis < y_size.rank(); ++axis) {
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (int64_t y = 0; y < y_size[axis]; ++y) {
        for (int64_t k = 0; k < attrs.window[axis]; ++k) {
          const int64_t x = y * attrs.stride[axis] + k * attrs.dilation[axis] - attrs.pad_before[axis];
          if (x < 0 || x >= attrs.size[axis]) continue;
          longer.push_back(
              {tap.x * attrs.size[axis] + x, tap.window * attrs.window[axis] + k, tap.y * y_size[axis] + y});
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

/// Calls `use(x, weight, y)` with the positions of each term of y += x * weight.
template <class Use>
void for_each_term(const ConvAttrs& attrs, const Shape& weight, const Shape& y, const Use& use) {
  const int64_t outputs = weight[0];
  const int64_t inputs_per_group = weight[1];
  const int64_t window = attrs.window.elements();
  const int64_t y_positions = y.slice(1, -1).elements();
  const std::vector<Tap> taps = taps_of(attrs, y.slice(1, -1));
  for (int64_t example = 0; example < y[0]; ++example) {
    for (const Tap& tap : taps) {
      const int64_t x_start = (example * attrs.size.elements() + tap.x) * inputs_per_group * attrs.groups;
      const int64_t y_start = (example * y_positions + tap.y) * outputs;
      for (int64_t output = 0; output < outputs; ++output) {
        const int64_t first_input = output / (outputs / attrs.groups) * inputs_per_group;
        for (int64_t input = 0; input < inputs_per_group; ++input) {
          use(x_start + first_input + input, (output * inputs_per_group + input) * window + tap.window,
              y_start + output);
        }
      }
    }
  }
}

std::vector<double> reals_of(const Array& x) {
  std::vector<double> reals(x.size());
  for (int64_t i = 0; i < x.size(); ++i) reals[i] = x.get<double>(i);
  return reals;
}

}  // namespace

Array convolution(Op op, Operands operands, const ConvAttrs& attrs, const TensorType& type) {
  const std::vector<double> a = reals_of(*operands[0]);
  const std::vector<double> b = reals_of(*operands[1]);
  std::vector<double> totals =
      reals_of(operands.size() > 2 ? broadcast(*operands[2], type.shape) : Array(type));
  if (op == Op::conv) {
    for_each_term(attrs, operands[1]->shape(), type.shape,
                  [&](int64_t x, int64_t weight, int64_t y) { totals[y] += a[x] * b[weight]; });
  } else if (op == Op::conv_data_gradient) {
    for_each_term(attrs, operands[1]->shape(), operands[0]->shape(),
                  [&](int64_t x, int64_t weight, int64_t y) { totals[x] += a[y] * b[weight]; });
  } else {
    for_each_term(attrs, type.shape, operands[0]->shape(),
                  [&](int64_t x, int64_t weight, int64_t y) { totals[weight] += a[y] * b[x]; });
  }
  Array out(type);
  for (int64_t i = 0; i < out.size(); ++i) out.set(i, totals[i]);
  return out;
}

}  // namespace weft::detail::reference
