#include <weft/distributed/mpi/combine.h>
#include <weft/distributed/mpi/transfer.h>

#include <algorithm>
#include <utility>

namespace weft::detail::mpi {
namespace {

// Segments bound the scratch memory, and keep counts within MPI's ints.
constexpr int64_t kSegmentBytes = int64_t{8} << 20;
constexpr int64_t kPageBytes = 4096;

/// The first `bytes` of each block of `stride` bytes. MPI keeps it for as long as a round that uses it.
class BlockStarts {
 public:
  BlockStarts(int64_t bytes, int64_t stride) {
    MPI_Datatype dense = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(static_cast<int>(bytes), MPI_BYTE, &dense);
    MPI_Type_create_resized(dense, 0, stride, &type_);
    MPI_Type_commit(&type_);
    MPI_Type_free(&dense);
  }
  BlockStarts(const BlockStarts&) = delete;
  BlockStarts& operator=(const BlockStarts&) = delete;
  ~BlockStarts() { MPI_Type_free(&type_); }

  MPI_Datatype type() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

}  // namespace

Transfer::Transfer(MPI_Comm comm, const JobPosition& position)
    : comm_(comm),
      rank_(position.rank),
      ranks_(position.size),
      part_limit_(std::max<int64_t>(kSegmentBytes / ranks_ / kPageBytes, 1) * kPageBytes),
      received_(part_limit_ * ranks_),
      sizes_(ranks_),
      offsets_(ranks_),
      offsets_received_(ranks_) {}

void Transfer::begin(const Collective& collective, const void* input, void* output) {
  collective_ = collective;
  input_ = static_cast<const std::byte*>(input);
  output_ = static_cast<std::byte*>(output);
  total_ =
      output == nullptr ? 0 : collective.input.bytes() / (collective.op == Op::reduce_scatter ? ranks_ : 1);
  done_ = segment_ = 0;
}

bool Transfer::next_round(MPI_Request& request) {
  if (std::exchange(has_parts_to_combine_, false)) {
    if (collective_.op == Op::all_reduce) {
      gather_uneven_round(request);
      return true;
    }
    combine_received(input_ + rank_ * total_ + done_, segment_, output_ + done_);
  }
  done_ += segment_;
  if (done_ == total_) return false;

  const bool is_per_rank = collective_.op == Op::all_gather || collective_.op == Op::reduce_scatter;
  segment_ = std::min(total_ - done_, is_per_rank ? part_limit_ : part_limit_ * ranks_);
  switch (collective_.op) {
    case Op::broadcast_from: broadcast_round(request); break;
    case Op::all_gather: all_gather_round(request); break;
    case Op::reduce_scatter: scatter_round(request); break;
    default: scatter_uneven_round(request); break;
  }
  return true;
}

void Transfer::broadcast_round(MPI_Request& request) {
  const int root = collective_.attrs.root;
  if (rank_ == root && input_ != output_) std::copy_n(input_ + done_, segment_, output_ + done_);
  MPI_Ibcast(output_ + done_, static_cast<int>(segment_), MPI_BYTE, root, comm_, &request);
}

void Transfer::all_gather_round(MPI_Request& request) {
  const BlockStarts parts(segment_, total_);
  MPI_Iallgather(input_ + done_, static_cast<int>(segment_), MPI_BYTE, output_ + done_, 1, parts.type(),
                 comm_, &request);
}

void Transfer::scatter_round(MPI_Request& request) {
  const BlockStarts parts(segment_, total_);
  MPI_Ialltoall(input_ + done_, 1, parts.type(), received_.data(), static_cast<int>(segment_), MPI_BYTE,
                comm_, &request);
  has_parts_to_combine_ = true;
}

void Transfer::scatter_uneven_round(MPI_Request& request) {
  const int64_t width = size_of(collective_.input.dtype);
  const auto start_of = [&](int rank) { return static_cast<int>(segment_ / width * rank / ranks_ * width); };
  for (int rank = 0; rank < ranks_; ++rank) {
    offsets_[rank] = start_of(rank);
    sizes_[rank] = start_of(rank + 1) - start_of(rank);
  }
  for (int rank = 0; rank < ranks_; ++rank) offsets_received_[rank] = rank * sizes_[rank_];
  sizes_sent_ = sizes_;
  sizes_received_.assign(ranks_, sizes_[rank_]);
  sizes_sent_[rank_] = sizes_received_[rank_] = 0;  // its own part is read where it lies
  MPI_Ialltoallv(input_ + done_, sizes_sent_.data(), offsets_.data(), MPI_BYTE, received_.data(),
                 sizes_received_.data(), offsets_received_.data(), MPI_BYTE, comm_, &request);
  has_parts_to_combine_ = true;
}

void Transfer::gather_uneven_round(MPI_Request& request) {
  const int64_t own = done_ + offsets_[rank_];
  combine_received(input_ + own, sizes_[rank_], output_ + own);
  MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, output_ + done_, sizes_.data(), offsets_.data(), MPI_BYTE, comm_,
                  &request);
}

void Transfer::combine_received(const std::byte* own, int64_t bytes, std::byte* result) {
  SmallVector<const std::byte*, 16> parts;
  for (int rank = 0; rank < ranks_; ++rank)
    parts.push_back(rank == rank_ ? own : received_.data() + rank * bytes);
  const DType dtype = collective_.input.dtype;
  combine_parts(collective_.attrs.combine, dtype, span_of(parts), bytes / size_of(dtype), result);
}

}  // namespace weft::detail::mpi
