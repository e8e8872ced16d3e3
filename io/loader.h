#pragma once

#include <weft/graph/module/variable.h>
#include <weft/io/dataset.h>
#include <weft/io/loader_options.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace weft::io {

/// The kind of a loader's variables: `seed`, `epoch` and `batch`.
struct LoaderState : Variable {
  using Variable::Variable;
};

}  // namespace weft::io

namespace weft::detail {

/// An example of any type.
struct ErasedExample {
  std::shared_ptr<const void> owner;
  TreeRef tree;
};

struct ErasedDataset {
  int64_t size;
  bool is_random;
  std::function<ErasedExample(int64_t index, const Tensor& key)> example;
};

/// The stacked tensors, and one example to show where they go.
struct ErasedBatch {
  ErasedExample structure;
  std::vector<Tensor> tensors;
};

class Prefetcher;

/// All of `io::Loader` that does not depend on the type of its examples.
class BatchStream {
 public:
  BatchStream(ErasedDataset dataset, const io::LoaderOptions& options);
  BatchStream(BatchStream&& other) noexcept;
  BatchStream& operator=(BatchStream&& other) noexcept;
  ~BatchStream();

  ErasedBatch next();
  int64_t batches_per_epoch() const;
  int64_t epoch() const;
  int64_t batch() const;
  /// Makes that batch of that epoch the next.
  void seek(int64_t epoch, int64_t batch);

  void walk(Visitor& visitor, const Path& path) const;
  BatchStream rebuild(Rebuilder& rebuilder) const;

 private:
  struct Variables {
    io::LoaderState seed, epoch, batch;  // each i64[], on the host
  };

  BatchStream(Variables variables, std::unique_ptr<Prefetcher> prefetcher, Device device);

  Variables variables_;
  std::unique_ptr<Prefetcher> prefetcher_;
  Device device_;
};

}  // namespace weft::detail

namespace weft::io {

/// Batches of a dataset, epoch after epoch. A batch has the type of an example, and each of its tensors has a
/// new first axis. It lies on the device that was the default when the loader was made.
///
///     io::Loader loader(io::TensorDataset(std::pair(images, labels)), {.batch_size = 64, .shuffle = true});
///     for (const auto& [x, y] : loader) step(model, optimizer, x, y);  // one epoch
///
/// A loader is a module whose variables are its position, so it is saved and loaded like a model. A batch
/// depends on that position alone: not on the number of workers, nor on what was read before.
template <class Batch>
class Loader {
 public:
  /// Keeps `dataset`, so move a large one in. Whatever it refers to must outlive the loader.
  template <Dataset Data>
  explicit Loader(Data dataset, const LoaderOptions& options = {})
      : stream_(erase(std::make_shared<const Data>(std::move(dataset))), options) {}

  /// The next batch; a new epoch follows the last. What the dataset threw while making this batch is thrown
  /// here, and the position then stays as it was.
  Batch next() {
    const detail::ErasedBatch batch = stream_.next();
    return detail::with_tensors(*static_cast<const Batch*>(batch.structure.owner.get()), batch.tensors);
  }

  /// The same for every epoch, shard and rank.
  int64_t batches_per_epoch() const { return stream_.batches_per_epoch(); }
  /// The epoch that the next batch belongs to, and its place in that epoch. Both count from 0.
  int64_t epoch() const { return stream_.epoch(); }
  int64_t batch() const { return stream_.batch(); }
  void seek(int64_t epoch, int64_t batch = 0) { stream_.seek(epoch, batch); }

  struct EndOfEpoch {};
  class Iterator {
   public:
    explicit Iterator(Loader& loader) : loader_(&loader), epoch_(loader.epoch()), batch_(loader.next()) {}

    const Batch& operator*() const { return *batch_; }
    Iterator& operator++() {
      batch_.reset();
      if (loader_->epoch() == epoch_) batch_.emplace(loader_->next());
      return *this;
    }
    bool operator==(EndOfEpoch /*end*/) const { return !batch_.has_value(); }

   private:
    Loader* loader_;
    int64_t epoch_;
    std::optional<Batch> batch_;
  };

  /// A loop over the loader takes what is left of the current epoch.
  Iterator begin() { return Iterator(*this); }
  EndOfEpoch end() const { return {}; }

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Loader;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const { stream_.walk(visitor, path); }
  Loader weft_rebuild(detail::Rebuilder& rebuilder) const { return Loader(stream_.rebuild(rebuilder)); }

  explicit Loader(detail::BatchStream stream) : stream_(std::move(stream)) {}

  template <class Data>
  static detail::ErasedDataset erase(const std::shared_ptr<const Data>& dataset) {
    const auto example = [dataset](int64_t index, const Tensor& key) {
      const auto owner = std::make_shared<const Batch>(detail::example_of(*dataset, index, key));
      return detail::ErasedExample{owner, detail::tree_ref(*owner)};
    };
    return {static_cast<int64_t>(dataset->size()), RandomDataset<Data>, example};
  }

  detail::BatchStream stream_;
};

template <Dataset Data>
Loader(Data dataset, const LoaderOptions& options = {}) -> Loader<ExampleOf<Data>>;

}  // namespace weft::io
