#pragma once

#include <weft/io/loader.h>

#include <cstdint>
#include <span>
#include <vector>

namespace weft::detail {

/// The examples of one epoch in order, cut into batches that all shards share.
struct EpochPlan {
  struct Range {
    int64_t first, count;
  };

  Tensor example_key;  // folded with an example's index, it is that example's key
  std::vector<int64_t> order;
  std::vector<Range> batches;
};

/// What a loader's batches hold. It never changes, so threads share it.
class BatchMaker {
 public:
  /// Checks the options.
  BatchMaker(ErasedDataset dataset, io::LoaderOptions options);

  int64_t workers() const { return options_.workers; }
  int64_t batches_per_epoch() const { return std::ssize(batches_); }

  EpochPlan plan(uint64_t seed, int64_t epoch) const;
  /// This shard's part of a batch, on the host.
  ErasedBatch make(const EpochPlan& plan, int64_t batch) const;

 private:
  size_t bucket_of(int64_t index) const;
  ErasedExample read(const EpochPlan& plan, int64_t index) const;

  ErasedDataset dataset_;
  io::LoaderOptions options_;
  // An epoch's order lists one bucket after another, so these are the same for every epoch.
  std::vector<int64_t> bucket_starts_;
  std::vector<EpochPlan::Range> batches_;
};

}  // namespace weft::detail
