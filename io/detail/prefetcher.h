#pragma once

#include <weft/io/detail/batch_maker.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace weft::detail {

struct LoaderPosition {
  uint64_t seed = 0;
  int64_t epoch = 0;
  int64_t batch = 0;

  LoaderPosition next(int64_t batches_per_epoch) const {
    return batch + 1 < batches_per_epoch ? LoaderPosition{seed, epoch, batch + 1}
                                         : LoaderPosition{seed, epoch + 1, 0};
  }
  bool operator==(const LoaderPosition&) const = default;
};

/// Makes the batches that follow the last one taken, in the hope that they are wanted next. It is only a
/// cache: any position may be asked for. Its threads start with the first request.
class Prefetcher {
 public:
  explicit Prefetcher(std::shared_ptr<const BatchMaker> maker) : maker_(std::move(maker)) {}

  const std::shared_ptr<const BatchMaker>& maker() const { return maker_; }
  ErasedBatch take(const LoaderPosition& position);

 private:
  using Job = std::packaged_task<ErasedBatch()>;
  struct Order {
    LoaderPosition position;
    std::future<ErasedBatch> batch;
  };

  std::shared_ptr<const EpochPlan> plan_for(const LoaderPosition& position);
  void order(const LoaderPosition& position);
  void cancel_orders();
  void work(const std::stop_token& stop);

  std::shared_ptr<const BatchMaker> maker_;
  std::shared_ptr<const EpochPlan> plan_;
  LoaderPosition planned_;
  std::deque<Order> orders_;  // consecutive positions

  std::mutex mutex_;
  std::condition_variable_any job_added_;
  std::deque<Job> jobs_;               // not yet begun; all that the workers share with the caller
  std::vector<std::jthread> workers_;  // last, so that they stop before the rest is destroyed
};

}  // namespace weft::detail
