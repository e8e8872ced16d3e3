#pragma once

#include <weft/core/function_ref.h>
#include <weft/distributed/mpi/transfer.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace weft::detail::mpi {

/// Runs a queue of collectives, one at a time. MPI moves data only while it is being called, so whoever waits
/// polls it, and while nobody does, a thread of its own looks in now and then.
///
/// Before each collective the ranks compare a hash of it. Leaving the job is compared in the same way, so a
/// rank that leaves too soon is a mismatch like any other. An error inside MPI ends the job, as is its
/// default.
class MpiCommunicator final : public Communicator {
 public:
  /// All ranks make theirs together. It must never be destroyed.
  explicit MpiCommunicator(const JobPosition& position);

  JobPosition position() const override { return position_; }
  void start(const Collective& collective, const void* input, void* output) override;
  void wait(const void* output) override;
  void let_go() noexcept override;

  /// Returns when all ranks are leaving, and MPI can be shut down. Throws if any is not; a process that has
  /// failed, by its exit status, waits only seconds to find out.
  void leave(int status);
  /// The exit status of the rank that was found to leave too soon, or 0 if none was.
  int early_leavers_status();

 private:
  struct Task {
    std::optional<Collective> collective;  // nothing for leaving
    const void* input = nullptr;
    void* output = nullptr;
    int exit_status = 0;
  };

  /// Of the first task.
  enum class Stage : uint8_t { new_task, comparing, moving };

  using Lock = std::unique_lock<std::mutex>;

  /// Does all that can be done without waiting.
  void advance();
  void compare();
  void report_mismatch();
  /// Returns false if it gave up, which it does only while other ranks have yet to arrive.
  bool advance_until(Lock& lock, FunctionRef<bool()> is_done, double patience_seconds);
  void advance_in_background();
  void throw_any_error();
  /// Nothing is sent or received after this.
  void close(std::string reason);

  const JobPosition position_;
  MPI_Comm comm_;
  Transfer transfer_;

  std::mutex mutex_;  // held for every call to MPI, and for all that follows
  std::condition_variable needs_attention_;
  std::deque<Task> tasks_;
  Stage stage_ = Stage::new_task;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::array<int64_t, 2> extremes_{};  // the ranks' largest hash, and the complement of their smallest
  int waiters_ = 0;
  std::optional<std::string> error_;
  bool is_closed_ = false;
  int early_leavers_status_ = 0;
};

}  // namespace weft::detail::mpi
