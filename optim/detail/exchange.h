#pragma once

#include <weft/core/tensor.h>
#include <weft/distributed/group.h>

#include <cstdint>
#include <span>

// Moves an optimizer's tensors between ranks. They travel in buckets, each of which is one collective and
// holds neighbours in the list, up to `bucket_bytes` of them or a larger one by itself.
namespace weft::detail {

/// Replaces each of `tensors` with the sum over the ranks of `share` times it, in at least f32. A share of 0,
/// or NaN, leaves this rank out.
void sum_shares(std::span<Tensor* const> tensors, const Tensor& share, const distributed::Group& ranks,
                int64_t bucket_bytes);

/// Replaces each of `tensors` with that of the rank `owner`.
void send_from(int owner, std::span<Tensor* const> tensors, const distributed::Group& ranks,
               int64_t bucket_bytes);

}  // namespace weft::detail
