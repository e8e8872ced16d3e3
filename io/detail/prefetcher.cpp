#include <weft/io/detail/prefetcher.h>

namespace weft::detail {
namespace {
constexpr int64_t kBatchesPerWorker = 2;
}

ErasedBatch Prefetcher::take(const LoaderPosition& position) {
  if (maker_->workers() == 0) return maker_->make(*plan_for(position), position.batch);

  while (std::ssize(workers_) < maker_->workers()) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
  if (orders_.empty() || orders_.front().position != position) {
    cancel_orders();
    order(position);
  }
  while (std::ssize(orders_) <= kBatchesPerWorker * maker_->workers()) {
    order(orders_.back().position.next(maker_->batches_per_epoch()));
  }
  std::future<ErasedBatch> batch = std::move(orders_.front().batch);
  orders_.pop_front();
  return batch.get();
}

std::shared_ptr<const EpochPlan> Prefetcher::plan_for(const LoaderPosition& position) {
  if (!plan_ || planned_.seed != position.seed || planned_.epoch != position.epoch) {
    plan_ = std::make_shared<const EpochPlan>(maker_->plan(position.seed, position.epoch));
    planned_ = position;
  }
  return plan_;
}

void Prefetcher::order(const LoaderPosition& position) {
  Job job([this, plan = plan_for(position), batch = position.batch] { return maker_->make(*plan, batch); });
  orders_.push_back({position, job.get_future()});
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  job_added_.notify_one();
}

void Prefetcher::cancel_orders() {
  orders_.clear();
  const std::scoped_lock lock(mutex_);
  jobs_.clear();
}

void Prefetcher::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    job_added_.wait(lock, stop, [&] { return !jobs_.empty(); });
    if (stop.stop_requested()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace weft::detail
