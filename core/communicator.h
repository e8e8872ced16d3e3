#pragma once

#include <weft/core/ir/op.h>

#include <string>

namespace weft::detail {

/// One use of an op of kind `collective`: what all ranks must agree on, and which of them this is.
struct Collective {
  Op op;
  CollectiveAttrs attrs;
  TensorType input{};  // a barrier has none
  bool is_on_gpu = false;
};

/// Such as "all_reduce (sum) of f32[8]". Equal on all ranks exactly when their collectives match.
std::string to_string(const Collective& collective);

/// Where a process stands among those of its job.
struct JobPosition {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  // among those on its host
  int local_size = 1;
};

/// All that the rest of Weft knows of the job's other processes.
///
/// Collectives take effect in the order that they are started, and each is first compared with what the other
/// ranks started. If they differ, it and all after it are dropped until a `wait` has thrown, on every rank.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual JobPosition position() const = 0;

  /// Returns at once. Both addresses are of dense host memory, which is in use until `wait`. They may be
  /// equal if their types are. With null for both, ranks only compare and meet.
  virtual void start(const Collective& collective, const void* input, void* output) = 0;
  /// Returns when the collectives that write to `output` have ended.
  virtual void wait(const void* output) = 0;
  /// For a caller that has failed: returns when no collective will touch its memory again.
  virtual void let_go() noexcept = 0;

  void run(const Collective& collective, const void* input, void* output) {
    start(collective, input, output);
    wait(output);
  }
};

/// The job's. Throws if this process has joined none.
Communicator& communicator();
/// That of a process alone, if it has joined no job.
JobPosition job_position();
/// Returns the one before. Null leaves the process alone.
Communicator* set_communicator(Communicator* replacement);

}  // namespace weft::detail
