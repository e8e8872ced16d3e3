#pragma once

#include <weft/core/tensor.h>

#include <vector>

/// Counter-based random numbers (Threefry-2x32; Salmon et al., 2011). A draw is a pure function of its key, a
/// u32[2] tensor, so use each key once. Results lie on the key's device.
///
/// Bits, uniforms, integers and masks are identical on every back end and at any thread count.
namespace weft::random {

/// The key for `seed`, on the default device.
Tensor key(uint64_t seed);
/// A new key from `key` and an integer, of which the low 32 bits count.
Tensor fold_in(const Tensor& key, const Tensor& data);
Tensor fold_in(const Tensor& key, uint32_t data);
/// `count` independent keys.
std::vector<Tensor> split(const Tensor& key, int64_t count);

/// Uniform u32.
Tensor bits(const Tensor& key, const Shape& shape);
/// Uniform in [0, 1), or in [low, high).
Tensor uniform(const Tensor& key, const Shape& shape, DType dtype = DType::f32);
Tensor uniform(const Tensor& key, const Shape& shape, double low, double high, DType dtype = DType::f32);
/// Uniform integers in [low, high), a range of at most 2^32.
Tensor randint(const Tensor& key, const Shape& shape, int64_t low, int64_t high, DType dtype = DType::i32);
/// Bools, each true with `probability`.
Tensor bernoulli(const Tensor& key, const Shape& shape, double probability);

/// Standard normal, drawn with the precision of f32.
Tensor normal(const Tensor& key, const Shape& shape, DType dtype = DType::f32);
/// Standard normal, conditioned on lying in [low, high].
Tensor truncated_normal(const Tensor& key, const Shape& shape, double low, double high,
                        DType dtype = DType::f32);

/// One i64 class per row of `logits` [..., classes], drawn from its softmax.
Tensor categorical(const Tensor& key, const Tensor& logits);
/// 0 to count - 1 in random order, as i64.
Tensor permutation(const Tensor& key, int64_t count);

}  // namespace weft::random
