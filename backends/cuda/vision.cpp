#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/backends/cuda/vision.h>

namespace weft::detail::cuda {
namespace {

using Exprs = std::span<const Expr>;

/// How many values each channel of `x` has.
View count_of(const View& x) { return number_view(x.shape.slice(0, -1).elements()); }

Expr inverse_deviation(Expr variance, Expr eps) {
  return variance.constant(1) / (variance + eps).apply(ScalarOp::sqrt);
}

/// Both passes use this, so that they agree on which results the relu let through.
Expr normalized(Expr x, Expr mean, Expr scale, Expr bias) { return fma(x - mean, scale, bias); }

Expr where_positive(Expr tested, Expr value) {
  return tested.at_most(tested.constant(0)).select(value.constant(0), value);
}

}  // namespace

Launch prepare_batch_norm(const Step& step, const Target& target) {
  const bool relu = std::get<BatchNormAttrs>(step.attrs).relu;
  Recipe recipe(step, target);
  const View x = recipe.input(0);
  const View weight = recipe.input(1);
  const View mean = recipe.output(1);
  const View variance = recipe.output(2);

  // One pass is enough: in f64, the difference of the two moments keeps all that narrower values hold.
  const View sums = recipe.scratch({weight.shape, DType::f64});
  const View squares = recipe.scratch({weight.shape, DType::f64});
  recipe.map_and_sum(x.shape, {x}, {sums, squares}, [](Exprs v) {
    const Expr wide = v[0].convert(DType::f64);
    return std::vector{wide, wide * wide};
  });
  const View scale = recipe.scratch(weight.type());
  recipe.map({sums, squares, count_of(x), weight, recipe.input(3)}, {mean, variance, scale}, [](Exprs v) {
    const Expr count = v[2].convert(DType::f64);
    const Expr average = v[0] / count;
    const Expr difference = (v[1] / count - average * average).convert(v[3].type());
    const Expr spread = where_positive(difference, difference);
    return std::vector{average, spread, v[3] * inverse_deviation(spread, v[4])};
  });
  recipe.map({x, mean, scale, recipe.input(2)}, {recipe.output(0)}, [&](Exprs v) {
    const Expr y = normalized(v[0], v[1], v[2], v[3]);
    return std::vector{relu ? where_positive(y, y) : y};
  });
  return recipe.finish();
}

Launch prepare_batch_norm_backward(const Step& step, const Target& target) {
  const bool relu = std::get<BatchNormAttrs>(step.attrs).relu;
  Recipe recipe(step, target);
  const View x = recipe.input(1);
  const View weight = recipe.input(2);
  const View dweight = recipe.output(1);
  const View dbias = recipe.output(2);
  const auto per_channel = [&] { return recipe.scratch(weight.type()); };

  const View inverse = per_channel();
  const View scale = per_channel();
  recipe.map({weight, recipe.input(6), recipe.input(4)}, {inverse, scale}, [](Exprs v) {
    const Expr factor = inverse_deviation(v[1], v[2]);
    return std::vector{factor, v[0] * factor};
  });

  std::vector inputs{recipe.input(0), x, recipe.input(5), scale, recipe.input(3), inverse};
  const auto cotangent = [&](Exprs v) {
    return relu ? where_positive(normalized(v[1], v[2], v[3], v[4]), v[0]) : v[0];
  };
  recipe.map_and_sum(x.shape, inputs, {dweight, dbias}, [&](Exprs v) {
    const Expr g = cotangent(v);
    return std::vector{g * ((v[1] - v[2]) * v[5]), g};
  });

  const View slope = per_channel();
  const View offset = per_channel();
  recipe.map({dweight, dbias, inverse, count_of(x)}, {slope, offset}, [](Exprs v) {
    const Expr count = v[3].convert(v[0].type());
    return std::vector{v[0] * v[2] / count, v[1] / count};
  });
  inputs.back() = slope;
  inputs.push_back(offset);
  recipe.map(inputs, {recipe.output(0)},
             [&](Exprs v) { return std::vector{(cotangent(v) - v[6] - (v[1] - v[2]) * v[5]) * v[3]}; });
  return recipe.finish();
}

Launch prepare_max_pool_backward(const Step& step, const Target& target) {
  const auto& pool = std::get<PoolAttrs>(step.attrs);
  Recipe recipe(step, target);
  const View cotangent = recipe.input(0);
  const View x = recipe.input(1);
  if (x.shape.elements() == 0) return {};
  const int64_t width = pack_width(recipe.target(), recipe.operands());
  const Shape packs = x.shape.with(-1, x.shape[-1] / width);
  std::vector<int64_t> axes;
  for (int axis = 0; axis < pool.window.rank(); ++axis)
    axes.insert(axes.end(),
                {pool.window[axis], pool.stride[axis], pool.pad_before[axis], cotangent.shape[axis + 1]});
  recipe.kernel(instance_of("MaxPoolBackward", x.dtype, width, pool.window.rank()),
                Grid::covering(packs.elements()),
                {space_fields(packs), cotangent, x, recipe.output(0), axes});
  return recipe.finish();
}

}  // namespace weft::detail::cuda
