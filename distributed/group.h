#pragma once

#include <weft/core/device.h>

namespace weft {
namespace detail {
class Path;
class Rebuilder;
class Visitor;
struct GroupAccess;
struct ModuleAccess;
}  // namespace detail

namespace distributed {

/// The processes that compute together, and which of them this one is. `join()`, in <weft/distributed/mpi.h>,
/// gives those that were launched together.
///
/// It is a small value: copy it, capture it, pass it to `jit` or keep it in a module.
class Group {
 public:
  /// This process alone. Its collectives add no op to a compiled step.
  Group() = default;

  /// From 0 to `size() - 1`.
  int rank() const { return rank_; }
  /// How many processes it has.
  int size() const { return size_; }
  /// The same among the group's processes on this host.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  /// Where this rank should compute, if the first on its host uses `first`. For a GPU that is the one
  /// `local_rank()` further on, unless the launcher shows each rank only its own. Other devices are shared.
  Device local_device(Device first) const;

  bool operator==(const Group&) const = default;

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Group;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Group weft_rebuild(detail::Rebuilder& /*rebuilder*/) const { return *this; }

  friend struct detail::GroupAccess;

  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
};

/// The group that this process has joined, or else this process alone. It never starts MPI.
Group world();

}  // namespace distributed
}  // namespace weft
