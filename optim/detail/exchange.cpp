#include <weft/core/function_ref.h>
#include <weft/core/ops.h>
#include <weft/distributed/collectives.h>
#include <weft/optim/detail/exchange.h>
#include <weft/optim/detail/layout.h>

#include <map>
#include <vector>

namespace weft::detail {
namespace {

/// Tensors of one dtype.
struct Bucket {
  std::vector<Tensor*> tensors;
  int64_t bytes = 0;
};

/// In the order that they fill. It depends on types alone, so ranks that trace different graphs agree on it.
std::vector<Bucket> fill_buckets(std::span<Tensor* const> tensors, int64_t bucket_bytes) {
  std::vector<Bucket> buckets;
  std::map<DType, Bucket> open;
  for (Tensor* tensor : tensors) {
    Bucket& bucket = open[tensor->dtype()];
    const int64_t bytes = type_of(*tensor).bytes();
    if (bucket.bytes > 0 && bucket.bytes + bytes > bucket_bytes) buckets.push_back(std::exchange(bucket, {}));
    bucket.tensors.push_back(tensor);
    bucket.bytes += bytes;
  }
  for (auto& [dtype, bucket] : open) buckets.push_back(std::move(bucket));
  return buckets;
}

/// `prepare` is elementwise, and so is fused with the copy into the bucket.
void exchange(const Bucket& bucket, FunctionRef<Tensor(const Tensor&)> prepare,
              FunctionRef<Tensor(const Tensor&)> collective) {
  std::vector<Tensor> parts;
  std::vector<int64_t> sizes;
  for (const Tensor* tensor : bucket.tensors) {
    parts.push_back(prepare(reshape(*tensor, {tensor->size()})));
    sizes.push_back(tensor->size());
  }
  parts = split_sizes(collective(concatenate(parts)), sizes);
  for (size_t i = 0; Tensor* tensor : bucket.tensors) *tensor = reshape(parts[i++], tensor->shape());
}

}  // namespace

void sum_shares(std::span<Tensor* const> tensors, const Tensor& share, const distributed::Group& ranks,
                int64_t bucket_bytes) {
  // The mean over no examples may be NaN, which a factor of 0 would not remove.
  const Tensor takes_part = share > 0;
  const auto weigh = [&](const Tensor& x) {
    const Tensor wide = widened(x);
    return where(takes_part, cast(share, wide.dtype()) * wide, 0);
  };
  for (const Bucket& bucket : fill_buckets(tensors, bucket_bytes))
    exchange(bucket, weigh, [&](const Tensor& x) { return distributed::all_reduce(x, ranks); });
}

void send_from(int owner, std::span<Tensor* const> tensors, const distributed::Group& ranks,
               int64_t bucket_bytes) {
  for (const Bucket& bucket : fill_buckets(tensors, bucket_bytes)) {
    exchange(
        bucket, [](const Tensor& x) { return x; },
        [&](const Tensor& x) { return distributed::broadcast(x, ranks, owner); });
  }
}

}  // namespace weft::detail
