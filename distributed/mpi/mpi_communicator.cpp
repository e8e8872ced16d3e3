#include <weft/core/clock.h>
#include <weft/core/hash.h>
#include <weft/distributed/mpi/mpi_communicator.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

namespace weft::detail::mpi {
namespace {

/// Each look costs the kernels some microseconds, and a round cannot end between two.
constexpr std::chrono::microseconds kPollInterval{250};
/// How long a process that has failed waits for the others, who may be saving their work.
constexpr double kGraceSeconds = 10;
constexpr double kForever = std::numeric_limits<double>::infinity();

/// What a rank tells the others once they are known to differ.
struct Statement {
  bool is_leaving;
  int exit_status;
  std::array<char, 255> doing;
};

/// Between two looks at ranks that have yet to arrive, and may need this processor to do so. Naps grow with
/// the wait, so that a long one costs next to nothing and none is made much longer.
void give_way(double idle_seconds) {
  constexpr double kEagerSeconds = 0.0005;
  constexpr double kNapPerIdleSecond = 0.02;
  constexpr double kLongestNapSeconds = 0.002;
  if (idle_seconds < kEagerSeconds) return std::this_thread::yield();
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::min(kNapPerIdleSecond * idle_seconds, kLongestNapSeconds)));
}

MPI_Comm private_world() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  return comm;
}

int64_t fingerprint_of(const std::optional<Collective>& collective) {
  if (!collective) return 0;
  Hasher hasher;
  hasher.add(collective->op);
  hasher.add(collective->attrs.combine);
  hasher.add(collective->attrs.root);
  hasher.add(collective->input);
  hasher.add(collective->is_on_gpu);
  return static_cast<int64_t>(hasher.value());
}

}  // namespace

MpiCommunicator::MpiCommunicator(const JobPosition& position)
    : position_(position), comm_(private_world()), transfer_(comm_, position) {
  std::thread([this] { advance_in_background(); }).detach();
}

void MpiCommunicator::start(const Collective& collective, const void* input, void* output) {
  const Lock lock(mutex_);
  if (error_) return;
  tasks_.push_back({collective, input, output});
  advance();
  needs_attention_.notify_one();
}

void MpiCommunicator::wait(const void* output) {
  Lock lock(mutex_);
  advance_until(lock, [&] { return std::ranges::count(tasks_, output, &Task::output) == 0; }, kForever);
  throw_any_error();
}

void MpiCommunicator::let_go() noexcept {
  Lock lock(mutex_);
  if (!advance_until(lock, [&] { return tasks_.empty(); }, kGraceSeconds))
    close(
        "distributed: this rank failed during a collective that the others had not reached; restart the job");
  if (!is_closed_) error_.reset();  // the caller has one of its own
}

void MpiCommunicator::leave(int status) {
  Lock lock(mutex_);
  throw_any_error();
  tasks_.push_back({.exit_status = status});
  if (!advance_until(lock, [&] { return tasks_.empty(); }, status == 0 ? kForever : kGraceSeconds))
    close("distributed: this rank has failed, and the others go on");
  throw_any_error();
  close("distributed: this process has left its job; finish all collectives before main returns");
}

int MpiCommunicator::early_leavers_status() {
  const Lock lock(mutex_);
  return early_leavers_status_;
}

void MpiCommunicator::advance() {
  while (!tasks_.empty()) {
    int has_ended = 0;
    MPI_Test(&request_, &has_ended, MPI_STATUS_IGNORE);
    if (has_ended == 0) return;

    const Task& task = tasks_.front();
    if (stage_ == Stage::new_task) {
      compare();
      continue;
    }
    if (stage_ == Stage::comparing) {
      if (extremes_[0] != ~extremes_[1]) return report_mismatch();
      transfer_.begin(task.collective.value_or(Collective()), task.input, task.output);
      stage_ = Stage::moving;
    }
    if (!transfer_.next_round(request_)) {
      tasks_.pop_front();
      stage_ = Stage::new_task;
    }
  }
}

void MpiCommunicator::compare() {
  const int64_t fingerprint = fingerprint_of(tasks_.front().collective);
  extremes_ = {fingerprint, ~fingerprint};
  MPI_Iallreduce(MPI_IN_PLACE, extremes_.data(), 2, MPI_INT64_T, MPI_MAX, comm_, &request_);
  stage_ = Stage::comparing;
}

// Every rank has seen the same hashes, and comes here. So they stay in step, and may go on if none has left.
void MpiCommunicator::report_mismatch() {
  const Task& task = tasks_.front();
  Statement own{.is_leaving = !task.collective, .exit_status = task.exit_status, .doing = {}};
  (task.collective ? concat("is at ", *task.collective) : concat("has exited with status ", task.exit_status))
      .copy(own.doing.data(), own.doing.size() - 1);
  std::vector<Statement> all(position_.size);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, comm_);

  const auto leaver = std::ranges::find(all, true, &Statement::is_leaving);
  const auto first = leaver != all.end() ? leaver : all.begin();
  const auto other = std::ranges::find_if(all, [&](const Statement& statement) {
    return !statement.is_leaving && statement.doing != first->doing;
  });
  error_ = concat("distributed: the ranks do not match: rank ", first - all.begin(), ' ', first->doing.data(),
                  ", but rank ", other - all.begin(), ' ', other->doing.data(),
                  "; every rank must call the same collectives in the same order");
  is_closed_ = leaver != all.end();
  if (is_closed_) early_leavers_status_ = leaver->exit_status;
  tasks_.clear();
  stage_ = Stage::new_task;
}

bool MpiCommunicator::advance_until(Lock& lock, FunctionRef<bool()> is_done, double patience_seconds) {
  double idle_since = steady_seconds();
  ++waiters_;
  for (advance(); !is_done(); advance()) {
    // Once all ranks have arrived, each look moves data.
    if (stage_ != Stage::comparing) idle_since = steady_seconds();
    const double idle_seconds = steady_seconds() - idle_since;
    if (idle_seconds > patience_seconds) break;
    lock.unlock();
    give_way(idle_seconds);
    lock.lock();
  }
  --waiters_;
  if (!tasks_.empty()) needs_attention_.notify_one();
  return is_done();
}

void MpiCommunicator::advance_in_background() {
  Lock lock(mutex_);
  for (;;) {
    needs_attention_.wait(lock, [&] { return !tasks_.empty() && waiters_ == 0; });
    advance();
    lock.unlock();
    std::this_thread::sleep_for(kPollInterval);
    lock.lock();
  }
}

void MpiCommunicator::throw_any_error() {
  if (!error_) return;
  const std::string message = *error_;
  if (!is_closed_) error_.reset();
  throw Error(message);
}

void MpiCommunicator::close(std::string reason) {
  error_ = std::move(reason);
  is_closed_ = true;
  tasks_.clear();
}

}  // namespace weft::detail::mpi
