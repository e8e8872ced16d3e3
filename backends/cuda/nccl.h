#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>

// The little of NCCL 2's interface that the back end uses. It is declared here, and the library is loaded
// when a collective first runs, so that one GPU needs neither NCCL's header nor its library.
namespace weft::detail::cuda::nccl {

// NOLINTBEGIN(performance-enum-size): they are C's enums
enum class Result : int { success = 0, invalid_argument = 4 };
enum class DataType : int { u8 = 1, i32 = 2, u32 = 3, i64 = 4, f16 = 6, f32 = 7, f64 = 8, bf16 = 9 };
enum class Reduction : int { sum = 0, max = 2, min = 3, average = 4 };
// NOLINTEND(performance-enum-size)

struct UniqueId {
  std::array<char, 128> bytes;
};

struct Comm;

// NOLINTBEGIN(readability-identifier-naming): the vendor's names
using ncclGetUniqueId = Result(UniqueId* id);
using ncclCommInitRank = Result(Comm** comm, int ranks, UniqueId id, int rank);
using ncclAllReduce = Result(const void* input, void* output, size_t count, DataType type,
                             Reduction reduction, Comm* comm, cudaStream_t stream);
using ncclBroadcast = Result(const void* input, void* output, size_t count, DataType type, int root,
                             Comm* comm, cudaStream_t stream);
using ncclAllGather = Result(const void* input, void* output, size_t input_count, DataType type, Comm* comm,
                             cudaStream_t stream);
using ncclReduceScatter = Result(const void* input, void* output, size_t output_count, DataType type,
                                 Reduction reduction, Comm* comm, cudaStream_t stream);
using ncclGetErrorString = const char*(Result result);
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::detail::cuda::nccl
