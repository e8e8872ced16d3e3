#include <weft/core/ops/common.h>

#include <cmath>
#include <numbers>

namespace weft {

using namespace detail;

namespace {

// Element i of a draw is Threefry(key, counter = i). The top two bits of the 64-bit counter tell apart the
// uses of one key, so that no two of them ever see the same bits.
constexpr uint32_t kFirstWords = 0;
constexpr uint32_t kSecondWords = 1U << 30;
constexpr uint32_t kDerivedKeys = 2U << 30;

// Past this many standard deviations f32 has only a thousand distinct quantiles, and soon none.
constexpr double kFarthestTail = 4;

Tensor threefry(const Tensor& key, const Tensor& counter_low, const Tensor& counter_high) {
  return emit(Op::threefry, {key[0], key[1], counter_low, counter_high});
}

Tensor draw_words(const Tensor& key, const Shape& shape, uint32_t use) {
  const bool is_small = std::in_range<uint32_t>(shape.elements());
  const Tensor position =
      reshape(iota(shape.elements(), is_small ? DType::u32 : DType::i64, key.device()), shape);
  const Tensor tag = scalar_tensor("random", use, DType::u32, key.device());
  return threefry(key, cast(position, DType::u32),
                  is_small ? tag : cast(right_shift(position, 32), DType::u32) | tag);
}

/// The top `count` bits of each word as a whole number in `dtype`. They pass through i32, which unlike u32
/// converts in one instruction everywhere.
Tensor top_bits(const Tensor& words, int count, DType dtype) {
  return cast(emit(Op::bitcast, {right_shift(words, 32 - count)}, CastAttrs{DType::i32}), dtype);
}

/// Every multiple of 2^-24 (f32) or 2^-53 (f64) in [0, 1), equally likely.
Tensor unit_interval(const Tensor& key, const Shape& shape, DType dtype) {
  Tensor coarse = top_bits(draw_words(key, shape, kFirstWords), 24, dtype) * 0x1p-24;
  if (dtype != DType::f64) return coarse;
  return coarse + top_bits(draw_words(key, shape, kSecondWords), 29, dtype) * 0x1p-53;
}

Tensor polynomial(const Tensor& x, std::initializer_list<double> highest_first) {
  Tensor value = wide_scalar(*highest_first.begin(), x);
  for (const double coefficient : std::span(highest_first).subspan(1)) value = value * x + coefficient;
  return value;
}

/// Single precision, by M. Giles, "Approximating the erfinv function" (2011).
Tensor inverse_erf(const Tensor& x) {
  const Tensor w = -log((1 - x) * (1 + x));
  const Tensor center =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                           -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  const Tensor tails =
      polynomial(sqrt(w) - 3, {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                               -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return where(w < 5, center, tails) * x;
}

const Shape& shape_in(const Attrs& attrs) { return std::get<ShapeAttrs>(attrs).shape; }

Tensors define_bits(TensorSpan inputs, const Attrs& attrs) {
  return {draw_words(inputs[0], shape_in(attrs), kFirstWords)};
}

Tensors define_uniform(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& low = inputs[1];
  const Tensor& high = inputs[2];
  const Tensor values = low + unit_interval(inputs[0], shape_in(attrs), low.dtype()) * (high - low);
  return {where(values < high, values, low)};  // rounding can reach the excluded bound
}

Tensors define_normal(TensorSpan inputs, const Attrs& attrs) {
  constexpr double kBelowOne = 1 - 0x1p-24;
  // Odd multiples of 2^-24: symmetric about 0, and strictly inside (-1, 1).
  const Tensor centered = unit_interval(inputs[0], shape_in(attrs), DType::f32) * 2 - kBelowOne;
  const Tensor quantile = (inputs[1] + inputs[2]) * 0.5 + centered * ((inputs[2] - inputs[1]) * 0.5);
  return {inverse_erf(maximum(minimum(quantile, kBelowOne), -kBelowOne)) * std::numbers::sqrt2};
}

// Draws are composites so that one made outside jit is still a single fused kernel.
constexpr OpDef draw(Op id, std::string_view name, decltype(OpDef::decomposition) decomposition) {
  return {.id = id,
          .name = name,
          .kind = OpKind::composite,
          .blocks_gradient = true,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) -> TensorTypes {
            return {{shape_in(attrs), inputs.back().dtype}};
          },
          .decomposition = decomposition};
}

constexpr std::array kOps{
    elementwise(Op::threefry, "threefry"),
    draw(Op::random_bits, "random_bits", define_bits),
    draw(Op::random_uniform, "random_uniform", define_uniform),
    draw(Op::random_normal, "random_normal", define_normal),
};

void check_key(std::string_view op, const Tensor& key) {
  if (type_of(key) != TensorType{{2}, DType::u32}) {
    fail(op, ": the key is ", type_of(key), ", but must be u32[2], from random::key(seed) or rngs()");
  }
}

void check_draw(std::string_view op, const Tensor& key, const Shape& shape, DType dtype = DType::f32) {
  check_key(op, key);
  check_sizes(op, shape);
  if (!is_floating(dtype))
    fail(op, ": cannot draw ", dtype, "; choose a floating-point dtype, or use randint");
}

Tensor normal_between(const Tensor& key, const Shape& shape, double low, double high) {
  const auto bound = [&](double x) {
    return scalar_tensor("random", std::erf(x / std::numbers::sqrt2), DType::f32, key.device());
  };
  return emit(Op::random_normal, {key, bound(low), bound(high)}, ShapeAttrs{shape});
}

}  // namespace

std::span<const OpDef> detail::random_ops() { return kOps; }

namespace random {

Tensor key(uint64_t seed) {
  return tensor<uint32_t>({static_cast<uint32_t>(seed >> 32), static_cast<uint32_t>(seed)});
}

Tensor fold_in(const Tensor& key, const Tensor& data) {
  check_key("random::fold_in", key);
  if (data.rank() != 0 || !is_integer(data.dtype())) {
    fail("random::fold_in: the data is ", type_of(data), ", but must be one integer, of shape []");
  }
  return threefry(key, cast(data, DType::u32), iota(2, DType::u32, key.device()) | kDerivedKeys);
}

Tensor fold_in(const Tensor& key, uint32_t data) {
  return fold_in(key, scalar_tensor("random::fold_in", data, DType::u32, key.device()));
}

std::vector<Tensor> split(const Tensor& key, int64_t count) {
  if (!std::in_range<uint32_t>(count))
    fail("random::split: the count is ", count, ", but must be 0 to 2^32 - 1");
  std::vector<Tensor> keys;
  keys.reserve(count);
  for (uint32_t i = 0; i < count; ++i) keys.push_back(fold_in(key, i));
  return keys;
}

Tensor bits(const Tensor& key, const Shape& shape) {
  check_draw("random::bits", key, shape);
  return emit(Op::random_bits, {key}, ShapeAttrs{shape});
}

Tensor uniform(const Tensor& key, const Shape& shape, DType dtype) {
  return uniform(key, shape, 0, 1, dtype);
}

Tensor uniform(const Tensor& key, const Shape& shape, double low, double high, DType dtype) {
  constexpr std::string_view kName = "random::uniform";
  check_draw(kName, key, shape, dtype);
  if (!(low <= high && std::isfinite(high - low))) {
    fail(kName, ": the range is [", low, ", ", high, "), but must be finite, with the lower bound first");
  }
  const auto bound = [&](double x) { return scalar_tensor(kName, x, widen_half(dtype), key.device()); };
  Tensor wide = emit(Op::random_uniform, {key, bound(low), bound(high)}, ShapeAttrs{shape});
  if (wide.dtype() == dtype) return wide;
  const Tensor narrow = cast(wide, dtype);
  return where(narrow < high, narrow, low);
}

Tensor randint(const Tensor& key, const Shape& shape, int64_t low, int64_t high, DType dtype) {
  constexpr std::string_view kName = "random::randint";
  check_draw(kName, key, shape);
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  if (low >= high || range > (uint64_t{1} << 32)) {
    fail(kName, ": the range is [", low, ", ", high, "), but must hold from 1 to 2^32 integers");
  }
  for (const int64_t end : {low, high - 1}) scalar_tensor(kName, end, dtype, key.device());
  // 63 bits leave a bias of under 2^-31 after the remainder.
  const Tensor upper = top_bits(draw_words(key, shape, kFirstWords), 31, DType::i64);
  return cast(remainder(left_shift(upper, 32) | draw_words(key, shape, kSecondWords), range) + low, dtype);
}

Tensor bernoulli(const Tensor& key, const Shape& shape, double probability) {
  check_draw("random::bernoulli", key, shape);
  require_fraction("random::bernoulli", "the probability", probability);
  return uniform(key, shape) < probability;
}

Tensor normal(const Tensor& key, const Shape& shape, DType dtype) {
  check_draw("random::normal", key, shape, dtype);
  return cast(normal_between(key, shape, -kInfinity, kInfinity), dtype);
}

Tensor truncated_normal(const Tensor& key, const Shape& shape, double low, double high, DType dtype) {
  check_draw("random::truncated_normal", key, shape, dtype);
  if (!(low < high)) {
    fail("random::truncated_normal: the bounds are ", low, " and ", high,
         ", but the first must be the lower");
  }
  if (low > kFarthestTail || high < -kFarthestTail) {
    fail("random::truncated_normal: the bounds are ", low, " and ", high,
         ", too far out for a draw in f32; the ", "interval must come within ", kFarthestTail,
         " of 0 (they count standard deviations)");
  }
  return clip(cast(normal_between(key, shape, low, high), dtype), low, high);
}

Tensor categorical(const Tensor& key, const Tensor& logits) {
  check_key("random::categorical", key);
  require_floating("random::categorical", "logits", logits);
  // The Gumbel-max trick. The draw stays above 0 so that the noise is finite.
  const Tensor noise = -log(-log(uniform(key, logits.shape(), 0x1p-25, 1)));
  return argmax(logits + noise, -1);
}

Tensor permutation(const Tensor& key, int64_t count) {
  check_draw("random::permutation", key, {count});
  return argsort(unit_interval(key, {count}, DType::f64));
}

}  // namespace random
}  // namespace weft
