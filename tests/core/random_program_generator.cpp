#include <weft/graph/transforms/subroutine.h>

#include <algorithm>

#include "core/random_program.h"

namespace weft::test {
namespace {

using In = const TensorList&;
using Plain = Tensor (*)(In);
using Unary = Tensor (*)(const Tensor&);

constexpr int64_t kMostElements = 70'000;

/// Whether sums and products of these elements are exact in f32, in any order.
bool is_coarse(const Tensor& x) {
  return std::ranges::all_of(x.to_vector<double>(),
                             [](double value) { return std::fmod(value, 0x1p-5) == 0; });
}

/// How an op treats rounding errors in its operands.
enum class Kind : uint8_t {
  exact,    // passes them on, and has none of its own on coarse operands
  rounded,  // adds its own
  kinked,   // is exact, but they can change its gradient
  stepped,  // is exact, but they can change its value by a whole step
};

class Generator {
 public:
  Generator(uint64_t seed, const RandomProgram::Options& options) : source_(seed), options_(options) {
    constexpr std::array<int64_t, 12> kSmall{1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33};
    constexpr std::array<int64_t, 4> kLarge{3, 64, 130, 257};
    const bool large = source_.chance(0.03);
    for (int64_t& size : sizes_) size = large ? choose(kLarge) : choose(kSmall);
    chain_ = source_.chance(0.4);
  }

  RandomProgram generate() && {
    for (size_t i = 0; i < options_.state_count; ++i) {
      const size_t state = new_input(i > 0 && source_.chance(0.7) ? shape(i - 1) : any_shape());
      program_.steps[state].exact = false;  // later calls replace it with anything
    }
    new_input(any_shape());
    constexpr std::array kFamilies{&Generator::unary,     &Generator::unary,   &Generator::binary,
                                   &Generator::binary,    &Generator::binary,  &Generator::select,
                                   &Generator::convert,   &Generator::view,    &Generator::view,
                                   &Generator::view,      &Generator::copy,    &Generator::reduce,
                                   &Generator::reduce,    &Generator::product, &Generator::index,
                                   &Generator::composite, &Generator::call};
    for (int64_t left = source_.integer(2, 30); left > 0; --left) (this->*choose(kFamilies))(any_value());

    const size_t last = values_.size() - 1;
    for (size_t state = 0; state < options_.state_count; ++state)
      program_.results.push_back(successor_of(state));
    program_.results.push_back(last);
    for (int64_t left = source_.integer(0, 4); left > 0; --left)
      program_.results.push_back(below(values_.size()));
    return std::move(program_);
  }

 private:
  size_t below(size_t count) { return static_cast<size_t>(source_.bits() % count); }
  template <class Range>
  std::ranges::range_value_t<Range> choose(const Range& range) {
    return std::data(range)[below(std::size(range))];
  }
  Plain one_of(std::initializer_list<Plain> expressions) { return choose(expressions); }

  Shape shape(size_t id) const { return values_[id].shape(); }
  int any_axis(size_t id) { return static_cast<int>(source_.integer(0, shape(id).rank())); }
  Shape any_shape() {
    Shape shape;
    for (int left = choose(std::array{0, 1, 2, 2, 2, 2, 3, 3, 4}); left > 0; --left) {
      const int64_t size = choose(sizes_);
      if (shape.elements() * size <= kMostElements) shape.push_back(size);
    }
    return shape;
  }
  size_t any_value() {
    return source_.chance(chain_ ? 0.9 : 0.4) ? values_.size() - 1 : below(values_.size());
  }

  size_t add_input(const Tensor& input) {
    program_.inputs.push_back(input);
    program_.steps.push_back({.exact = true});
    values_.push_back(input);
    return values_.size() - 1;
  }
  size_t new_input(const Shape& shape) { return add_input(source_.integers(shape, -8, 9, f32) / 4); }

  /// An earlier value of `wanted` shape, or of one that stretches to it, or else a new input.
  size_t operand(Shape wanted, bool may_stretch = false) {
    std::vector<size_t> fitting;
    for (size_t id = 0; id < values_.size(); ++id) {
      if (may_stretch ? detail::broadcasts_to(shape(id), wanted) : shape(id) == wanted) fitting.push_back(id);
    }
    if (!fitting.empty() && source_.chance(0.8)) return choose(fitting);
    for (int axis = 0; may_stretch && axis < wanted.rank(); ++axis) {
      if (source_.chance(0.3)) wanted[axis] = 1;
    }
    return new_input(wanted);
  }

  /// Adds a step unless back ends might disagree on it. Returns its value, or else the first operand.
  size_t add(Kind kind, const std::vector<size_t>& operands, const Expression& expression) {
    TensorList arguments;
    bool exact = kind != Kind::rounded;
    for (const size_t id : operands) {
      arguments.push_back(values_[id]);
      exact = exact && program_.steps[id].exact;
    }
    const bool is_sensitive = kind == Kind::stepped || (kind == Kind::kinked && options_.differentiable);
    if (is_sensitive && !exact) return operands[0];

    const Tensor value = expression(arguments);
    exact = exact && is_coarse(value);
    const bool is_small = value.size() <= kMostElements && value.rank() <= 5 &&
                          largest_magnitude(value) <= RandomProgram::kLargestValue;
    if (!is_small || value.size() == 0 || (!exact && size_of(value.dtype()) < 4)) return operands[0];
    program_.steps.push_back({expression, operands, exact});
    values_.push_back(value);
    return values_.size() - 1;
  }

  /// `x`, converted if it is a bool, which has no arithmetic.
  size_t number(size_t x) {
    return values_[x].dtype() == bool_ ? add(Kind::exact, {x}, [](In in) { return cast(in[0], f32); }) : x;
  }
  size_t real(size_t x) {
    return is_floating(values_[x].dtype()) ? x : add(Kind::exact, {x}, [](In in) { return in[0] * 0.5; });
  }
  size_t with_axes(size_t x, int rank) {
    if (shape(x).rank() >= rank) return x;
    return with_axes(add(Kind::exact, {x}, [](In in) { return expand_dims(in[0], 0); }), rank);
  }

  void unary(size_t x) {
    constexpr std::array<Unary, 10> kSmooth{tanh, sin,       cos,  erf,      sigmoid,
                                            gelu, gelu_tanh, silu, softplus, exp};
    const auto apply = [&](Kind kind, Unary op) { add(kind, {real(x)}, [op](In in) { return op(in[0]); }); };
    switch (below(5)) {
      case 0: return apply(Kind::kinked, choose(std::array<Unary, 2>{relu, abs}));
      case 1: return apply(Kind::stepped, choose(std::array<Unary, 3>{floor, round, sign}));
      case 2:
        add(Kind::exact, {number(x)},
            one_of({[](In in) { return -in[0]; }, [](In in) { return 2 * in[0] + 1; }}));
        return;
      default: return apply(Kind::rounded, choose(kSmooth));
    }
  }

  void binary(size_t x) {
    std::vector operands{number(x), operand(shape(x), true)};
    if (source_.chance(0.5)) std::swap(operands[0], operands[1]);
    switch (below(6)) {
      case 0: add(Kind::kinked, operands, [](In in) { return maximum(in[0], in[1]); }); break;
      case 1: add(Kind::rounded, operands, [](In in) { return in[0] / sqrt(1.5 + sin(in[1])); }); break;
      case 2: add(Kind::exact, operands, [](In in) { return in[0] - in[1]; }); break;
      case 3: add(Kind::exact, operands, [](In in) { return in[0] + in[1]; }); break;
      default: add(Kind::exact, operands, [](In in) { return in[0] * in[1]; });
    }
  }

  void select(size_t x) {
    const size_t condition =
        add(Kind::stepped, {operand(shape(x), true), operand(shape(x), true)},
            one_of({[](In in) { return in[0] < in[1]; }, [](In in) { return in[0] != in[1]; }}));
    if (values_[condition].dtype() != bool_) return;
    add(Kind::exact, {condition, x, operand(shape(x), true)},
        [](In in) { return where(in[0], in[1], in[2]); });
  }

  void convert(size_t x) {
    const DType dtype = choose(std::array{f32, f32, f32, f64, bf16, f16, i32, i64, u8, bool_});
    const bool is_half = widen_half(dtype) != dtype;
    if (is_half && options_.differentiable) return;  // it would round the cotangent
    add(is_half || !is_floating(dtype) ? Kind::stepped : Kind::exact, {x},
        [dtype](In in) { return cast(in[0], dtype); });
  }

  void view(size_t value) {
    const size_t x = with_axes(value, 1);
    const int a = any_axis(x);
    const int b = any_axis(x);
    const int64_t size = choose(sizes_);
    const Slice range{.start = source_.integer(0, shape(x)[a]), .step = choose(std::array{1, 1, 2, -1})};
    add(Kind::exact, {x},
        choose(std::array<Expression, 8>{
            [](In in) { return transpose(in[0]); },
            [=](In in) { return moveaxis(in[0], a, b); },
            [=](In in) { return flip(in[0], a); },
            [=](In in) { return slice(in[0], a, range); },
            [=](In in) { return flatten(in[0], std::min(a, b), std::max(a, b)); },
            [=](In in) { return reshape(in[0], swapaxes(in[0], a, b).shape()); },
            [=](In in) {
              return broadcast_to(expand_dims(in[0], a), expand_dims(in[0], a).shape().with(a, size));
            },
            [=](In in) { return split_sizes(in[0], {in[0].shape(a) / 2, (in[0].shape(a) + 1) / 2}, a)[1]; },
        }));
  }

  void copy(size_t value) {
    const size_t x = with_axes(value, 1);
    const int axis = any_axis(x);
    const Slice range{.start = source_.integer(0, shape(x)[0]), .step = choose(std::array{1, 2, -1})};
    add(Kind::exact, {x, operand(shape(x))},
        choose(std::array<Expression, 5>{
            [=](In in) { return concatenate(in, axis); },
            [=](In in) { return stack(in, axis); },
            [=](In in) { return concatenate({slice(in[0], axis, {1}), slice(in[1], axis, {0, 1})}, axis); },
            [=](In in) { return update_slice(cast(in[0], f32), {range}, cast(in[1][range], f32)); },
            [=](In in) { return repeat(in[0], 2, axis); },
        }));
  }

  void reduce(size_t x) {
    std::vector<int> axes;
    for (int axis = 0; axis < shape(x).rank(); ++axis) {
      if (source_.chance(axis + 1 == shape(x).rank() ? 0.7 : 0.3)) axes.push_back(axis);
    }
    const bool keep = source_.chance(0.6);
    switch (below(7)) {
      case 0: add(Kind::kinked, {x}, [=](In in) { return max(in[0], axes, keep); }); break;
      case 1: add(Kind::rounded, {x}, [=](In in) { return mean(in[0], axes, keep); }); break;
      case 2: add(Kind::rounded, {x}, [=](In in) { return var(in[0], axes, keep); }); break;
      case 3: add(Kind::rounded, {x}, [=](In in) { return logsumexp(in[0], axes, keep); }); break;
      case 4: add(Kind::rounded, {x}, [=](In in) { return prod(tanh(in[0]), axes, keep); }); break;
      default: add(Kind::exact, {x}, [=](In in) { return sum(in[0], axes, keep); });
    }
  }

  void product(size_t value) {
    const size_t x = with_axes(real(value), 1);
    const int64_t inner = shape(x)[-1];
    const int64_t outer = choose(sizes_);
    if (source_.chance(0.5)) {
      add(Kind::exact, {x, operand({inner, outer})}, [](In in) { return matmul(in[0], in[1]) * 0.25; });
    } else if (shape(x).rank() > 1 && shape(x)[-2] <= 257 && source_.chance(0.5)) {
      add(Kind::exact, {x, operand(shape(x))}, [](In in) { return matmul(in[0], swapaxes(in[1], -1, -2)); });
    } else {
      add(Kind::exact, {x, operand({outer, inner}), operand({outer})},
          [](In in) { return linear(cast(in[0], f32), cast(in[1], f32), cast(in[2], f32)); });
    }
  }

  void index(size_t value) {
    const size_t x = with_axes(number(value), 1);
    const int axis = any_axis(x);
    const int64_t size = shape(x)[axis];
    const auto positions = [&](const Shape& shape) {
      return add_input(source_.integers(shape, 0, std::min<int64_t>(size, 64)));
    };
    switch (below(6)) {
      case 0:
        add(Kind::exact, {x, positions({choose(sizes_)})}, [=](In in) { return take(in[0], in[1], axis); });
        break;
      case 1:
        add(Kind::exact, {x, positions(shape(x))},
            [=](In in) { return take_along_axis(in[0], in[1], axis); });
        break;
      case 2:
        add(Kind::exact, {x, positions({size}), operand(shape(x), true)},
            [=](In in) { return scatter_add(cast(in[0], f32), in[1], cast(in[2], f32), axis); });
        break;
      case 3: add(Kind::exact, {x}, [=](In in) { return cumsum(in[0], axis); }); break;
      case 4: add(Kind::kinked, {x}, [=](In in) { return sort(in[0], axis); }); break;
      default: add(Kind::stepped, {x}, [=](In in) { return argmax(in[0], axis, true); });
    }
  }

  void composite(size_t value) {
    const size_t x = with_axes(real(value), 2);
    const int axis = any_axis(x);
    const int64_t width = shape(x)[-1];
    const bool flag = source_.chance(0.5);
    switch (below(4)) {
      case 0:
        add(Kind::rounded, {x},
            [=](In in) { return flag ? softmax(in[0], axis) : log_softmax(in[0], axis); });
        break;
      case 1:
        // A large eps keeps a row of nearly equal elements from magnifying their errors.
        add(Kind::rounded, {x, operand({width})}, [=](In in) {
          const Tensor weight = cast(in[1], widen_half(in[0].dtype()));
          return flag ? layer_norm(in[0], weight, weight, 0.5) : rms_norm(in[0], weight, 0.5);
        });
        break;
      case 2:
        add(Kind::rounded,
            {x, add_input(source_.integers(shape(x).slice(0, -1), -1, std::min<int64_t>(width, 64)))},
            [](In in) { return softmax_cross_entropy(in[0], in[1], -1); });
        break;
      default:
        if (shape(x)[-2] > 257) break;
        add(Kind::rounded, {x, operand(shape(x))}, [=](In in) {
          const auto heads = [&](const Tensor& y) {
            return reshape(cast(y, f32), {-1, y.shape(-2), 1, width});
          };
          return reshape(attention(tanh(heads(in[0])), heads(in[1]), heads(in[0]), {.causal = flag}),
                         in[0].shape());
        });
    }
  }

  void call(size_t x) {
    const size_t result = below(3);
    add(Kind::exact, {real(x), operand(shape(x))}, [result](In in) {
      detail::Subroutine step([](std::span<const Tensor> a) {
        return TensorList{flip(a[0], Axes::all()) - a[1], a[0], a[0] * 0.5};
      });
      return step(step(in))[result];
    });
  }

  /// A value that can replace `state`: often one that reads it, or other state, out of order.
  size_t successor_of(size_t state) {
    const Shape wanted = shape(state);
    const size_t x = source_.chance(0.4) ? state : operand(wanted);
    const Plain rearrange =
        one_of({[](In in) { return in[0]; }, [](In in) { return flip(in[0], Axes::all()); },
                [](In in) { return reshape(transpose(in[0]), in[0].shape()); }});
    const size_t moved = add(Kind::exact, {x}, [=](In in) { return cast(rearrange(in), f32); });
    if (values_[moved].dtype() != f32) return state;
    if (source_.chance(0.4)) return moved;
    return add(Kind::exact, {moved, operand(wanted, true)},
               [](In in) { return 0.5 * in[0] - cast(in[1], f32); });
  }

  Inputs source_;
  RandomProgram::Options options_;
  std::array<int64_t, 3> sizes_{};  // few, so that shapes often fit each other
  bool chain_;
  RandomProgram program_;
  TensorList values_;  // one per step
};

}  // namespace

RandomProgram RandomProgram::generate(uint64_t seed, const Options& options) {
  const DeviceScope scope(Device::reference());
  return Generator(seed, options).generate();
}

}  // namespace weft::test
