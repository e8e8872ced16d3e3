#pragma once

#include <weft/core/scalar.h>
#include <weft/distributed/group.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft::io {

/// Lets one tensor of an example vary in size. Each of its axes is filled, at the end, to the batch's
/// longest.
struct FieldPadding {
  /// Its path in the example: "ids" for a field, "0" for the first of a pair, "" for a lone tensor.
  std::string path;
  /// What is filled in.
  Scalar value = 0;
  /// Rounds the length of its first axis up, so that a compiled step meets fewer shapes.
  int64_t multiple_of = 1;
};

/// Keeps examples of similar length together, so that little of a batch is padding.
struct LengthBuckets {
  /// One per example.
  std::vector<int64_t> lengths;
  /// The greatest length in each bucket, ascending. Longer examples share one more bucket.
  std::vector<int64_t> bounds;
};

/// One of `count` loaders that are otherwise alike, and that divide every batch among them. The ranks of a
/// job use `LoaderOptions::group` instead.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

struct LoaderOptions {
  /// Examples in each batch: of all the ranks of `group` together, or of each `shard`.
  int64_t batch_size = 1;
  /// A new order in each epoch.
  bool shuffle = false;
  /// Decides the order, and the keys that a random dataset gets.
  uint64_t seed = 0;
  /// Leaves out the short batch that ends an epoch, or each bucket.
  bool drop_last = false;
  /// The tensors that may differ in size between examples. For any other, that is an error.
  std::vector<FieldPadding> padding;
  /// None by default.
  LengthBuckets buckets;
  /// By default this loader takes all of each batch.
  Shard shard;
  /// Threads that make batches ahead of time, two each. With 0, `next` makes the batch itself.
  int64_t workers = 1;
  /// The ranks that divide every batch, as evenly as they can; a rank's part of a short one may have no rows.
  /// The batches, and so a saved position, are the same for any number of ranks. Nothing is sent between
  /// them.
  distributed::Group group;
};

}  // namespace weft::io
