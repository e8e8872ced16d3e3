#include <weft/core/checks.h>
#include <weft/core/ops/random.h>
#include <weft/distributed/batches.h>
#include <weft/io/detail/batch_maker.h>
#include <weft/io/detail/collate.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

namespace weft::detail {
namespace {

constexpr int64_t kMostWorkers = 1024;

void check_options(const io::LoaderOptions& options, int64_t examples) {
  if (examples < 1) fail("Loader: the dataset has no examples");
  require_size("Loader", "batch_size", options.batch_size);
  const io::Shard& shard = options.shard;
  if (shard.index < 0 || shard.index >= shard.count) {
    fail("Loader: there is no shard ", shard.index, " among ", shard.count, "; shards count from 0");
  }
  if (shard.count > 1 && options.group.size() > 1)
    fail("Loader: both a group and a shard would divide the batches; give only the group");
  if (options.batch_size > std::numeric_limits<int64_t>::max() / shard.count) {
    fail("Loader: ", shard.count, " shards of ", options.batch_size, " examples are too many to count");
  }
  if (options.workers < 0 || options.workers > kMostWorkers) {
    fail("Loader: cannot use ", options.workers, " workers; choose from 0 to ", kMostWorkers);
  }
  for (const io::FieldPadding& padding : options.padding) {
    require_size("Loader", "a padding's multiple_of", padding.multiple_of);
  }

  const auto& [lengths, bounds] = options.buckets;
  if (lengths.empty() && bounds.empty()) return;
  if (std::ssize(lengths) != examples) {
    fail("Loader: the buckets list ", lengths.size(), " lengths, but the dataset has ", examples,
         " examples");
  }
  if (bounds.empty() || std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end()) {
    fail("Loader: the buckets' bounds are [", join(bounds), "], but must be one or more ascending lengths");
  }
}

std::vector<int64_t> order_of(int64_t count, bool shuffle, const Tensor& key) {
  if (shuffle) return random::permutation(key, count).to_vector<int64_t>();
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

BatchMaker::BatchMaker(ErasedDataset dataset, io::LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)) {
  check_options(options_, dataset_.size);
  std::vector<int64_t> bucket_sizes(options_.buckets.bounds.size() + 1);
  for (int64_t index = 0; index < dataset_.size; ++index) ++bucket_sizes[bucket_of(index)];

  const int64_t full = options_.batch_size * options_.shard.count;
  int64_t first = 0;
  for (int64_t left : bucket_sizes) {
    bucket_starts_.push_back(first);
    while (left > 0) {
      const int64_t count = std::min(left, full);
      if (count == full || !options_.drop_last) batches_.push_back({first, count});
      first += count;
      left -= count;
    }
  }
  if (batches_.empty()) {
    fail("Loader: drop_last leaves nothing, because the dataset's ", dataset_.size,
         " examples fill no batch of ", full, "; use a smaller batch_size");
  }
}

size_t BatchMaker::bucket_of(int64_t index) const {
  const auto& [lengths, bounds] = options_.buckets;
  return bounds.empty() ? 0 : std::ranges::lower_bound(bounds, lengths[index]) - bounds.begin();
}

EpochPlan BatchMaker::plan(uint64_t seed, int64_t epoch) const {
  const DeviceScope host(Device::cpu());
  // A model is often seeded alike, and its stream folds in 0, 1, 2 and so on.
  constexpr uint32_t kLoaderStream = 0xDA7A10AD;
  const Tensor stream = random::fold_in(random::key(seed), kLoaderStream);
  const std::vector<Tensor> keys = random::split(random::fold_in(stream, static_cast<uint32_t>(epoch)), 3);

  EpochPlan plan{.example_key = keys[0], .order = std::vector<int64_t>(dataset_.size)};
  std::vector<int64_t> places = bucket_starts_;
  for (const int64_t index : order_of(dataset_.size, options_.shuffle, keys[1])) {
    plan.order[places[bucket_of(index)]++] = index;
  }
  const bool mix_buckets = options_.shuffle && !options_.buckets.bounds.empty();
  for (const int64_t batch : order_of(batches_per_epoch(), mix_buckets, keys[2])) {
    plan.batches.push_back(batches_[batch]);
  }
  return plan;
}

ErasedExample BatchMaker::read(const EpochPlan& plan, int64_t index) const {
  try {
    return dataset_.example(index, dataset_.is_random
                                       ? random::fold_in(plan.example_key, static_cast<uint32_t>(index))
                                       : Tensor());
  } catch (const Error& error) {
    // Callers may be catching a subclass, which a new message would lose.
    if (typeid(error) != typeid(Error)) throw;
    fail("Loader: example ", index, ": ", error.what());
  }
}

ErasedBatch BatchMaker::make(const EpochPlan& plan, int64_t batch) const {
  const DeviceScope host(Device::cpu());
  const auto [first, count] = plan.batches[batch];
  const distributed::Group& group = options_.group;
  const io::Shard own = group.size() > 1 ? io::Shard{group.rank(), group.size()} : options_.shard;
  const int64_t start = start_of_part(count, own.count, own.index);
  const int64_t rows = start_of_part(count, own.count, own.index + 1) - start;

  // A shard that gets no example still takes its turn, with tensors of no rows that are shaped like
  // another's.
  const std::span indices =
      std::span(plan.order).subspan(first + (rows > 0 ? start : 0), std::max<int64_t>(rows, 1));
  ErasedBatch made;
  std::vector<std::vector<Field>> examples;
  examples.reserve(indices.size());
  for (const int64_t index : indices) {
    made.structure = read(plan, index);
    examples.push_back(fields_of("Loader", made.structure.tree));
  }
  made.tensors = collate(examples, indices, rows, options_.padding);
  return made;
}

}  // namespace weft::detail
