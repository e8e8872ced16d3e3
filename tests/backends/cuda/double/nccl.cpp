#include "backends/cuda/double/nccl.h"

#include <weft/core/communicator.h>

#include <unistd.h>

#include <algorithm>
#include <map>

#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/memory.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/rules.h"
#include "backends/cuda/double/stream.h"

// The elements go through the job's own communicator, in among the hosts' collectives. So all ranks must wait
// for their GPUs at the same points.
namespace weft::test::gpu {
namespace {

using namespace detail;
using namespace detail::cuda::nccl;

struct Membership {
  int rank;
  int ranks;
};

Handles<Comm*, Membership> comms("communicator");
bool runs_early = false;

// By NCCL's own numbers.
DType dtype_from(DataType type) {
  static const std::map<int, DType> dtypes{{1, DType::u8},  {2, DType::i32}, {3, DType::u32},
                                           {4, DType::i64}, {6, DType::f16}, {7, DType::f32},
                                           {8, DType::f64}, {9, DType::bf16}};
  require(dtypes.contains(static_cast<int>(type)), "the data type is unknown");
  return dtypes.at(static_cast<int>(type));
}

Combine combine_from(Reduction reduction) {
  static const std::map<int, Combine> ways{
      {0, Combine::sum}, {2, Combine::max}, {3, Combine::min}, {4, Combine::mean}};
  require(ways.contains(static_cast<int>(reduction)), "the reduction is unknown");
  return ways.at(static_cast<int>(reduction));
}

struct Request {
  Op op;
  const void* input;
  void* output;
  size_t count;  // of the smaller of the two
  DataType type;
  Combine combine = Combine::none;
  int root = 0;
};

Result queue_collective(const Request& request, Comm* comm, cudaStream_t stream) {
  const auto [rank, ranks] = comms[comm];
  require(request.root >= 0 && request.root < ranks, "the root is no rank");
  const auto count = static_cast<int64_t>(request.count);
  const TensorType input{{request.op == Op::reduce_scatter ? count * ranks : count},
                         dtype_from(request.type)};
  const int64_t output_bytes = (request.op == Op::all_gather ? count * ranks : count) * size_of(input.dtype);
  const bool is_in_place = request.input == request.output && input.bytes() == output_bytes;
  require(is_in_place || !overlap(request.input, input.bytes(), request.output, output_bytes),
          "the input and the output overlap");
  const Collective collective{request.op, {rank, ranks, request.combine, request.root}, input};
  enqueue(stream, def_of(request.op).name, [=] {
    require_device("the input", request.input, input.bytes(), size_of(input.dtype));
    require_device("the output", request.output, output_bytes, size_of(input.dtype));
    communicator().run(collective, request.input, request.output);
  });
  if (runs_early) drain(stream);
  return Result::success;
}

Result init_rank(Comm** comm, int ranks, UniqueId id, int rank) {
  require_no_capture();
  const JobPosition position = job_position();
  require(ranks == position.size && rank == position.rank, "the rank or the count is not the job's");
  require(id.bytes.back() != 0, "the id is not from ncclGetUniqueId");
  struct Arrival {
    UniqueId id;
    int gpu;
  };
  const Arrival own{id, current_device()};
  std::vector<Arrival> all(ranks);
  communicator().run({Op::all_gather, {rank, ranks}, {{sizeof own}, DType::u8}}, &own, all.data());
  require(std::ranges::all_of(all, [&](const Arrival& other) { return other.id.bytes == id.bytes; }),
          "the ranks have different ids");
  require(std::ranges::count(all, own.gpu, &Arrival::gpu) == 1, "two ranks are on one GPU");
  *comm = comms.add({rank, ranks});
  return Result::success;
}

}  // namespace

void run_collectives_early(bool is_early) { runs_early = is_early; }

void add_nccl(Vendor& table) {
  table.ncclGetUniqueId = [](UniqueId* id) {
    id->bytes.fill('.');
    std::ranges::copy(std::to_string(getpid()), id->bytes.begin());
    return Result::success;
  };
  table.ncclCommInitRank = init_rank;
  table.ncclAllReduce = [](const void* input, void* output, size_t count, DataType type, Reduction reduction,
                           Comm* comm, cudaStream_t stream) {
    return queue_collective({Op::all_reduce, input, output, count, type, combine_from(reduction)}, comm,
                            stream);
  };
  table.ncclBroadcast = [](const void* input, void* output, size_t count, DataType type, int root, Comm* comm,
                           cudaStream_t stream) {
    return queue_collective({Op::broadcast_from, input, output, count, type, Combine::none, root}, comm,
                            stream);
  };
  table.ncclAllGather = [](const void* input, void* output, size_t count, DataType type, Comm* comm,
                           cudaStream_t stream) {
    return queue_collective({Op::all_gather, input, output, count, type}, comm, stream);
  };
  table.ncclReduceScatter = [](const void* input, void* output, size_t count, DataType type,
                               Reduction reduction, Comm* comm, cudaStream_t stream) {
    return queue_collective({Op::reduce_scatter, input, output, count, type, combine_from(reduction)}, comm,
                            stream);
  };
  table.ncclGetErrorString = [](Result /*result*/) { return "refused by the double"; };
}

}  // namespace weft::test::gpu
