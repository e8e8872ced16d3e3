#pragma once

#include <weft/core/communicator.h>

#include <mpi.h>

#include <cstddef>
#include <vector>

namespace weft::detail::mpi {

/// Moves the elements of one collective at a time, in rounds that are each one of MPI's nonblocking
/// collectives, on a segment of a few megabytes.
///
/// MPI's own reductions are not used: they know nothing of bf16, f16 or NaN, and need not give all ranks the
/// same bits. Instead each element goes to one rank, which combines it in order of rank, and for an
/// all_reduce sends it back to all. That moves as few bytes as any method.
class Transfer {
 public:
  Transfer(MPI_Comm comm, const JobPosition& position);

  /// As for `Communicator::start`.
  void begin(const Collective& collective, const void* input, void* output);
  /// Begins the next round, once `request` for the one before has ended. False if none is left.
  bool next_round(MPI_Request& request);

 private:
  void broadcast_round(MPI_Request& request);
  void all_gather_round(MPI_Request& request);
  void scatter_round(MPI_Request& request);
  void scatter_uneven_round(MPI_Request& request);
  void gather_uneven_round(MPI_Request& request);
  /// Combines this rank's `own` bytes with as many from each of the others, which lie in `received_`.
  void combine_received(const std::byte* own, int64_t bytes, std::byte* result);

  MPI_Comm comm_;
  int rank_;
  int ranks_;
  int64_t part_limit_;  // the most bytes that go from one rank to another in a round
  std::vector<std::byte> received_;

  Collective collective_{};
  const std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  int64_t total_ = 0;  // bytes of the whole input, or for a reduce_scatter of each rank's part
  int64_t done_ = 0;
  int64_t segment_ = 0;  // those of them that are under way
  bool has_parts_to_combine_ = false;

  // By rank. MPI reads them until the round ends.
  std::vector<int> sizes_;
  std::vector<int> offsets_;
  std::vector<int> sizes_sent_;
  std::vector<int> sizes_received_;
  std::vector<int> offsets_received_;
};

}  // namespace weft::detail::mpi
