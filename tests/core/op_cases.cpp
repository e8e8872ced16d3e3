#include "core/op_cases.h"

#include "core/image_cases.h"
#include "core/linalg_cases.h"
#include "core/transform_cases.h"

namespace weft::test {
namespace {

Tensor make_input(const InputSpec& spec, Inputs& source, Sizes sizes, DType dtype) {
  Shape shape;
  for (const char axis : spec.axes)
    shape.push_back(axis == 'm' ? sizes.m : axis == 'n' ? sizes.n : axis - '0');
  const auto any_bits = [&](DType stored) {
    // The shift makes small magnitudes as likely as large ones.
    return generate<int64_t>(shape, stored, [&] {
      const auto bits = static_cast<int64_t>(source.bits());
      return bits >> source.integer(0, 64);
    });
  };
  switch (spec.content) {
    case Content::mask: return source.mask(shape);
    case Content::row: return source.integers(shape, -sizes.m, std::max<int64_t>(sizes.m, 1), i32);
    case Content::column: return source.integers(shape, 0, std::max<int64_t>(sizes.n, 1), i64);
    case Content::key: return any_bits(u32);
    default: break;
  }
  if (dtype == bool_) return source.mask(shape);
  switch (spec.content) {
    case Content::positive: return source.uniform(shape, 0.25, 4, dtype);
    case Content::coarse: return source.integers(shape, -4, 5, dtype);
    case Content::near_one:
      return is_floating(dtype) ? source.uniform(shape, 0.9, 1.1, dtype) : any_bits(dtype) | 1;
    default: return is_floating(dtype) ? source.normal(shape, dtype) : any_bits(dtype);
  }
}

using In = const TensorList&;
using Content::coarse, Content::column, Content::key, Content::mask, Content::near_one, Content::positive,
    Content::row;

constexpr std::span<const DType> kAll = kAllDTypes;
constexpr std::span<const DType> kNumbers = kAll.subspan(1);
constexpr std::span<const DType> kBits = kAll.first(5);
constexpr std::span<const DType> kIntegers = kIntegerDTypes;
constexpr std::span<const DType> kFloats = kFloatDTypes;

std::vector<OpCase> arithmetic_cases() {
  const std::vector<InputSpec> one{{"mn"}};
  const std::vector<InputSpec> two{{"mn"}, {"mn"}};
  const std::vector<InputSpec> tied{{"mn", coarse}, {"mn", coarse}};
  constexpr int kCast = kBitExact | kNoDifferences;
  return {
      {"to bool", kAll, {{"mn", coarse}}, [](In x) { return cast(x[0], bool_); }, kCast},
      {"to u8", kAll, one, [](In x) { return cast(x[0], u8); }, kCast},
      {"to u32", kAll, one, [](In x) { return cast(x[0], u32); }, kCast},
      {"to i32", kAll, one, [](In x) { return cast(x[0], i32); }, kCast},
      {"to i64", kAll, one, [](In x) { return cast(x[0], i64); }, kCast},
      {"to bf16", kAll, one, [](In x) { return cast(x[0], bf16); }, kCast},
      {"to f16", kAll, one, [](In x) { return cast(x[0], f16); }, kCast},
      {"to f32", kAll, one, [](In x) { return cast(x[0], f32); }, kCast},
      {"to f64", kAll, one, [](In x) { return cast(x[0], f64); }, kCast},
      {"negative", kNumbers, one, [](In x) { return -x[0]; }, kBitExact},
      {"abs", kNumbers, one, [](In x) { return abs(x[0]); }, kBitExact},
      {"sign", kNumbers, one, [](In x) { return sign(x[0]); }, kBitExact},
      {"square", kNumbers, one, [](In x) { return square(x[0]); }, kBitExact},
      {"reciprocal", kFloats, {{"mn", positive}}, [](In x) { return reciprocal(x[0]); }, kBitExact},
      {"floor", kFloats, one, [](In x) { return floor(4 * x[0]); }, kBitExact},
      {"ceil", kFloats, one, [](In x) { return ceil(4 * x[0]); }, kBitExact},
      {"round", kFloats, one, [](In x) { return round(4 * x[0]); }, kBitExact},
      {"add", kNumbers, two, [](In x) { return x[0] + x[1]; }, kBitExact},
      {"add an outer pair", kNumbers, {{"m1"}, {"n"}}, [](In x) { return x[0] + x[1]; }, kBitExact},
      {"subtract a row", kNumbers, {{"mn"}, {"n"}}, [](In x) { return x[0] - x[1]; }, kBitExact},
      {"subtract from a number", kNumbers, one, [](In x) { return 3 - x[0]; }, kBitExact},
      {"multiply by a column", kNumbers, {{"mn"}, {"m1"}}, [](In x) { return x[0] * x[1]; }, kBitExact},
      {"multiply by a scalar", kNumbers, {{""}, {"mn"}}, [](In x) { return x[0] * x[1]; }, kBitExact},
      {"divide", kNumbers, {{"mn"}, {"n", positive}}, [](In x) { return x[0] / x[1]; }, kBitExact},
      {"floor_divide", kNumbers, two, [](In x) { return floor_divide(x[0], x[1]); }, kBitExact},
      {"remainder", kNumbers, two, [](In x) { return remainder(x[0], x[1]); }, kBitExact},
      {"maximum", kAll, two, [](In x) { return maximum(x[0], x[1]); }, kBitExact},
      {"minimum", kAll, two, [](In x) { return minimum(x[0], x[1]); }, kBitExact},
      {"clip", kNumbers, {{"mn"}, {"n"}, {"m1"}}, [](In x) { return clip(x[0], x[1], x[2]); }, kBitExact},
      {"equal", kAll, tied, [](In x) { return x[0] == x[1]; }},
      {"unequal", kAll, tied, [](In x) { return x[0] != x[1]; }},
      {"less", kAll, two, [](In x) { return x[0] < x[1]; }, kBitExact},
      {"greater or equal", kAll, tied, [](In x) { return x[0] >= x[1]; }},
      {"isfinite", kFloats, tied, [](In x) { return isfinite(x[0] / x[1]); }},
      {"not", kBits, one, [](In x) { return ~x[0]; }},
      {"and", kBits, two, [](In x) { return x[0] & x[1]; }},
      {"or", kBits, two, [](In x) { return x[0] | x[1]; }},
      {"xor", kBits, two, [](In x) { return x[0] ^ x[1]; }},
      {"left_shift", kIntegers, two, [](In x) { return left_shift(x[0], x[1]); }},
      {"right_shift", kIntegers, two, [](In x) { return right_shift(x[0], x[1]); }},
      {"where", kAll, {{"mn", mask}, {"mn"}, {"n"}}, [](In x) { return where(x[0], x[1], x[2]); }, kBitExact},
  };
}

std::vector<OpCase> function_cases() {
  const std::vector<InputSpec> one{{"mn"}};
  const std::vector<InputSpec> above_zero{{"mn", positive}};
  return {
      {"sqrt", kFloats, above_zero, [](In x) { return sqrt(x[0]); }, kBitExact},
      {"rsqrt", kFloats, above_zero, [](In x) { return rsqrt(x[0]); }},
      {"exp", kFloats, one, [](In x) { return exp(x[0]); }},
      {"expm1", kFloats, one, [](In x) { return expm1(x[0]); }},
      {"log", kFloats, above_zero, [](In x) { return log(x[0]); }},
      {"log1p", kFloats, above_zero, [](In x) { return log1p(x[0] - 1); }},
      {"tanh", kFloats, one, [](In x) { return tanh(x[0]); }},
      {"erf", kFloats, one, [](In x) { return erf(x[0]); }},
      {"sin", kFloats, one, [](In x) { return sin(8 * x[0]); }},
      {"cos", kFloats, one, [](In x) { return cos(8 * x[0]); }},
      {"tan", kFloats, above_zero, [](In x) { return tan(x[0] / 4); }},
      {"asin", kFloats, above_zero, [](In x) { return asin(x[0] / 4 - 0.5); }},
      {"acos", kFloats, above_zero, [](In x) { return acos(x[0] / 4 - 0.5); }},
      {"atan", kFloats, one, [](In x) { return atan(x[0]); }},
      {"atan2", kFloats, {{"mn", positive}, {"n"}}, [](In x) { return atan2(x[0], x[1]); }},
      {"pow", kFloats, {{"mn", positive}, {"n"}}, [](In x) { return pow(x[0], x[1]); }},
      {"pow of a number", kFloats, one, [](In x) { return pow(1.5, x[0]); }},
      {"cube", kNumbers, one, [](In x) { return pow(x[0], 3); }},
      {"relu", kFloats, one, [](In x) { return relu(x[0]); }, kBitExact},
      {"leaky_relu", kFloats, one, [](In x) { return leaky_relu(x[0], 0.2); }, kBitExact},
      {"elu", kFloats, one, [](In x) { return elu(x[0], 1.5); }},
      {"gelu", kFloats, one, [](In x) { return gelu(x[0]); }},
      {"gelu_tanh", kFloats, one, [](In x) { return gelu_tanh(x[0]); }},
      {"sigmoid", kFloats, one, [](In x) { return sigmoid(x[0]); }},
      {"log_sigmoid", kFloats, one, [](In x) { return log_sigmoid(x[0]); }},
      {"silu", kFloats, one, [](In x) { return silu(x[0]); }},
      {"softplus", kFloats, one, [](In x) { return softplus(x[0]); }},
      {"mish", kFloats, one, [](In x) { return mish(x[0]); }},
  };
}

std::vector<OpCase> movement_cases() {
  const std::vector<InputSpec> one{{"mn"}};
  const std::vector<InputSpec> cube{{"m3n"}};
  constexpr int kIndexed = kBitExact | kNeedsElements;
  std::vector<OpCase> cases{
      {"stop_gradient", kAll, one, [](In x) { return stop_gradient(x[0]); }, kNoDifferences},
      {"flatten", kAll, cube, [](In x) { return flatten(x[0], 1); }},
      {"transpose", kAll, one, [](In x) { return transpose(x[0]); }},
      {"moveaxis", kAll, cube, [](In x) { return moveaxis(x[0], 0, 2); }},
      {"flatten a transpose", kAll, cube, [](In x) { return flatten(swapaxes(x[0], 0, 1)); }},
      {"broadcast_to", kAll, {{"m1n"}}, [](In x) { return broadcast_to(x[0], x[0].shape().with(1, 2)); }},
      {"flip", kAll, one, [](In x) { return flip(x[0], {0, 1}); }},
      {"subscript", kAll, cube, [](In x) { return x[0][{Slice{1}, -1, new_axis, Slice{-2, 0, -2}}]; }},
      {"update_slice",
       kAll,
       {{"m3n"}, {"n"}},
       [](In x) { return update_slice(x[0], {Slice{.step = -2}, 1}, x[1]); }},
      {"concatenate rows", kAll, {{"mn"}, {"2n"}}, [](In x) { return concatenate({x[0], x[1], x[0]}); }},
      {"concatenate columns", kAll, {{"m1"}, {"mn"}}, [](In x) { return concatenate(x, 1); }},
      {"stack", kAll, {{"mn"}, {"mn"}}, [](In x) { return stack(x, -1); }},
      {"split", kAll, cube, [](In x) { return split_sizes(x[0], {1, 2}, 1)[1]; }},
      {"pad", kAll, one, [](In x) { return pad(x[0], {{1, 0}, {2, 1}}, true); }},
      {"repeat", kAll, one, [](In x) { return repeat(x[0], 2, 1); }},
      {"meshgrid", kAll, {{"m"}, {"n"}}, [](In x) { return stack(meshgrid(x)); }},
      {"tile", kAll, one, [](In x) { return tile(x[0], {2, 2}); }},
      {"tril", kAll, one, [](In x) { return tril(x[0], 1); }},
      {"triu", kAll, one, [](In x) { return triu(x[0]); }},
      {"arange", kIntegers, one, [](In x) { return x[0] + cast(arange(x[0].shape(1)), x[0].dtype()); }},
      {"one_hot", kIntegers, {{"mn", coarse}}, [](In x) { return one_hot(x[0], 3); }},
      {"take rows", kAll, {{"mn"}, {"m2", row}}, [](In x) { return take(x[0], x[1]); }},
      {"take columns", kAll, {{"mn"}, {"n", column}}, [](In x) { return take(x[0], x[1], 1); }},
      {"embedding", kFloats, {{"nm"}, {"2n", column}}, [](In x) { return embedding(x[0], x[1]); }},
      {"take along rows", kAll, {{"mn"}, {"mn", row}}, [](In x) { return take_along_axis(x[0], x[1], 0); }},
      {"take along columns",
       kAll,
       {{"mn"}, {"m2", column}},
       [](In x) { return take_along_axis(x[0], x[1], 1); },
       kIndexed},
      {"replace rows", kAll, {{"mn"}, {"m2", row}, {"m2n"}}, [](In x) { return scatter(x[0], x[1], x[2]); }},
      {"replace columns",
       kAll,
       {{"mn"}, {"n", column}, {"m1"}},
       [](In x) { return scatter(x[0], x[1], x[2], 1); }},
      {"scatter rows",
       kNumbers,
       {{"mn", coarse}, {"m", row}, {"mn", coarse}},
       [](In x) { return scatter_add(x[0], x[1], x[2]); }},
      {"scatter columns",
       kNumbers,
       {{"mn", coarse}, {"n", column}, {"m1", coarse}},
       [](In x) { return scatter_add(x[0], x[1], x[2], 1); }},
      {"scatter along rows",
       kNumbers,
       {{"mn", coarse}, {"mn", row}, {"mn", coarse}},
       [](In x) { return scatter_add_along_axis(x[0], x[1], x[2], 0); }},
      {"scatter along columns",
       kNumbers,
       {{"mn", coarse}, {"mn", column}, {"n", coarse}},
       [](In x) { return scatter_add_along_axis(x[0], x[1], x[2], 1); }},
  };
  for (OpCase& op_case : cases) op_case.flags |= kBitExact;
  return cases;
}

std::vector<OpCase> reduction_cases() {
  const std::vector<InputSpec> one{{"mn"}};
  const std::vector<InputSpec> tied{{"mn", coarse}};
  const std::vector<InputSpec> cube{{"m3n", coarse}};
  constexpr int kExtreme = kBitExact | kNeedsElements;
  return {
      {"sum", kAll, tied, [](In x) { return sum(x[0]); }, kBitExact},
      {"sum rows", kAll, tied, [](In x) { return sum(x[0], 1); }, kBitExact},
      {"sum columns", kAll, tied, [](In x) { return sum(x[0], 0, true); }, kBitExact},
      {"sum the middle", kAll, cube, [](In x) { return sum(x[0], 1); }, kBitExact},
      {"sum both ends", kAll, cube, [](In x) { return sum(x[0], {0, 2}); }, kBitExact},
      {"prod rows", kAll, {{"mn", near_one}}, [](In x) { return prod(x[0], 1); }},
      {"prod columns", kAll, {{"mn", near_one}}, [](In x) { return prod(x[0], 0); }},
      {"max", kAll, one, [](In x) { return max(x[0]); }, kExtreme},
      {"max rows", kAll, one, [](In x) { return max(x[0], 1); }, kExtreme},
      {"max columns", kAll, one, [](In x) { return max(x[0], 0); }, kExtreme},
      {"min rows", kAll, one, [](In x) { return min(x[0], 1, true); }, kExtreme},
      {"min columns", kAll, one, [](In x) { return min(x[0], 0); }, kExtreme},
      {"any", kAll, cube, [](In x) { return any(x[0], 1); }},
      {"all", kAll, cube, [](In x) { return all(x[0], 1); }},
      {"mean", kFloats, one, [](In x) { return mean(x[0], 1); }},
      {"var", kFloats, one, [](In x) { return var(x[0], 0, false, 1); }},
      {"stddev", kFloats, one, [](In x) { return stddev(x[0], 1); }},
      {"logsumexp", kFloats, one, [](In x) { return logsumexp(x[0], 1); }},
      {"cumsum rows", kAll, tied, [](In x) { return cumsum(x[0], 1); }, kBitExact},
      {"cumsum columns", kAll, tied, [](In x) { return cumsum(x[0], 0); }, kBitExact},
      {"sort", kAll, one, [](In x) { return sort(x[0], 0); }, kBitExact},
      {"argsort", kAll, tied, [](In x) { return argsort(x[0], 1, SortOrder::descending); }},
      {"top_k values", kAll, one, [](In x) { return top_k(x[0], 2).values; }, kExtreme},
      {"top_k indices", kAll, tied, [](In x) { return top_k(x[0], 3).indices; }, kExtreme},
      {"argmax", kAll, tied, [](In x) { return argmax(x[0], 1); }, kExtreme},
      {"argmin", kAll, tied, [](In x) { return argmin(x[0]); }, kExtreme},
  };
}

std::vector<OpCase> product_cases() {
  const auto coarse_inputs = [](std::initializer_list<std::string_view> shapes) {
    std::vector<InputSpec> specs;
    for (const std::string_view axes : shapes) specs.push_back({axes, coarse});
    return specs;
  };
  std::vector<OpCase> cases{
      {"matmul", kNumbers, coarse_inputs({"mn", "n9"}), [](In x) { return matmul(x[0], x[1]); }},
      {"matmul of transposes", kNumbers, coarse_inputs({"5m", "n5"}),
       [](In x) { return matmul(transpose(x[0]), transpose(x[1])); }},
      {"matrix by vector", kNumbers, coarse_inputs({"mn", "n"}), [](In x) { return matmul(x[0], x[1]); }},
      {"vector by matrix", kNumbers, coarse_inputs({"m", "2mn"}), [](In x) { return matmul(x[0], x[1]); }},
      {"batched matmul", kNumbers, coarse_inputs({"21mn", "3n2"}), [](In x) { return matmul(x[0], x[1]); }},
      {"linear", kFloats, coarse_inputs({"23n", "mn", "m"}), [](In x) { return linear(x[0], x[1], x[2]); }},
      {"einsum", kNumbers, coarse_inputs({"m2n", "n23"}), [](In x) { return einsum("mbn,nbk->kbm", x); }},
      {"einsum diagonal", kNumbers, coarse_inputs({"3n3", "m3"}),
       [](In x) { return einsum("ini,mi->mn", x); }},
  };
  for (OpCase& op_case : cases) op_case.flags |= kBitExact;
  return cases;
}

std::vector<OpCase> composite_cases() {
  const std::vector<InputSpec> one{{"mn"}};
  const std::vector<InputSpec> labelled{{"mn"}, {"m", column}};
  return {
      {"softmax", kFloats, one, [](In x) { return softmax(x[0]); }},
      {"softmax of columns", kFloats, one, [](In x) { return softmax(x[0], 0); }},
      {"log_softmax", kFloats, one, [](In x) { return log_softmax(x[0]); }},
      {"layer_norm", kFloats, {{"mn"}, {"n"}, {"n"}}, [](In x) { return layer_norm(x[0], x[1], x[2]); }},
      {"plain layer_norm", kFloats, one, [](In x) { return layer_norm(x[0]); }},
      {"rms_norm", kFloats, {{"mn"}, {"n"}}, [](In x) { return rms_norm(x[0], x[1], 0.1); }},
      {"cross-entropy", kFloats, labelled, [](In x) { return softmax_cross_entropy(x[0], x[1]); },
       kNeedsElements},
      {"smoothed cross-entropy", kFloats, labelled,
       [](In x) { return softmax_cross_entropy(x[0], x[1], 1, 0.1); }, kNeedsElements},
      {"attention",
       kFloats,
       {{"2312"}, {"2n12"}, {"2n13"}},
       [](In x) { return attention(x[0], x[1], x[2]); }},
      {"causal grouped attention",
       kFloats,
       {{"1m42"}, {"1522"}, {"1521"}},
       [](In x) { return attention(x[0], x[1], x[2], {.causal = true, .scale = 0.9}); }},
      {"masked attention",
       kFloats,
       {{"1m22"}, {"1212"}, {"1212"}, {"2m2", mask}},
       [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }},
      {"biased attention",
       kFloats,
       {{"1222"}, {"1n22"}, {"1n21"}, {"2n"}},
       [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }},
  };
}

std::vector<OpCase> random_cases() {
  // The second input lends the draw its shape and dtype.
  const std::vector<InputSpec> keyed{{"2", key}, {"mn"}};
  constexpr std::span<const DType> kOnce = kFloats.subspan(2, 1);
  std::vector<OpCase> cases{
      {"bits", kOnce, keyed, [](In x) { return random::bits(random::fold_in(x[0], 7), x[1].shape()); }},
      {"uniform", kFloats, keyed,
       [](In x) { return random::uniform(x[0], x[1].shape(), -0.3, 7, x[1].dtype()); }, kBitExact},
      {"randint", kIntegers, keyed,
       [](In x) { return random::randint(x[0], x[1].shape(), 3, 200, x[1].dtype()); }},
      {"bernoulli", kOnce, keyed, [](In x) { return random::bernoulli(x[0], x[1].shape(), 0.3); }},
      {"normal", kOnce, keyed, [](In x) { return random::normal(x[0], x[1].shape()); }},
      {"truncated_normal", kOnce, keyed,
       [](In x) { return random::truncated_normal(x[0], x[1].shape(), -1, 2); }},
      {"permutation", kOnce, keyed, [](In x) { return random::permutation(x[0], x[1].shape(1)); }},
  };
  for (OpCase& op_case : cases) op_case.flags |= kNoDifferences;
  return cases;
}

}  // namespace

TensorList OpCase::make_inputs(Inputs& source, Sizes sizes, DType dtype) const {
  TensorList tensors;
  for (const InputSpec& spec : inputs) tensors.push_back(make_input(spec, source, sizes, dtype));
  return tensors;
}

TensorList OpCase::make_smooth_inputs(Inputs& source, Sizes sizes) const {
  OpCase untied = *this;
  for (InputSpec& spec : untied.inputs) {
    if (spec.content == coarse) spec.content = Content::any;
  }
  return untied.make_inputs(source, sizes, f64);
}

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> table = [] {
    std::vector<OpCase> cases;
    for (const auto family :
         {arithmetic_cases, function_cases, movement_cases, reduction_cases, product_cases, linalg_cases,
          composite_cases, image_cases, random_cases, transform_cases}) {
      std::ranges::move(family(), std::back_inserter(cases));
    }
    return cases;
  }();
  return table;
}

}  // namespace weft::test
