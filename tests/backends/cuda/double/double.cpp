#include "backends/cuda/double/double.h"

#include <map>
#include <mutex>
#include <utility>

#include "backends/cuda/double/grid.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {
namespace {

namespace nccl = detail::cuda::nccl;

struct Entry {
  std::string_view name;
  int64_t calls = 0;
  bool fails_next = false;
};

std::recursive_mutex& the_lock = lasting<std::recursive_mutex>();
std::map<std::string_view, Entry>& entries = lasting<std::map<std::string_view, Entry>>();
thread_local cudaError_t last_error = cudaSuccess;

cudaError_t refusal(cudaError_t /*type*/) { return cudaErrorInvalidValue; }
nvrtcResult refusal(nvrtcResult /*type*/) { return NVRTC_ERROR_INVALID_INPUT; }
cublasStatus_t refusal(cublasStatus_t /*type*/) { return CUBLAS_STATUS_INVALID_VALUE; }
cusolverStatus_t refusal(cusolverStatus_t /*type*/) { return CUSOLVER_STATUS_INVALID_VALUE; }
cudnnStatus_t refusal(cudnnStatus_t /*type*/) { return CUDNN_STATUS_BAD_PARAM; }
nccl::Result refusal(nccl::Result /*type*/) { return nccl::Result::invalid_argument; }

template <auto Field, class Status, class... Arguments>
void wrap(std::string_view name, Status (*&function)(Arguments...)) {
  static const auto inner = function;
  static Entry& entry = entries[name] = {name};
  function = [](Arguments... arguments) {
    const std::scoped_lock lock(the_lock);
    ++entry.calls;
    Status status = refusal(Status{});
    try {
      if (!std::exchange(entry.fails_next, false)) status = inner(arguments...);
    } catch (const BrokenRule& broken) {
      report(detail::concat(entry.name, ": ", broken.what()));
    }
    if constexpr (std::is_same_v<Status, cudaError_t>) {
      if (status != cudaSuccess && entry.name != "cudaGetLastError") last_error = status;
    }
    return status;
  };
}

}  // namespace

void install(uint64_t seed) {
  seed_schedule(seed);
  Vendor& table = detail::cuda::vendor();
  for (const auto add : {add_devices, add_memory, add_streams, add_kernels, add_cublas_lt, add_cublas,
                         add_cusolver, add_cudnn, add_nccl})
    add(table);
  table.cudaGetLastError = [] { return std::exchange(last_error, cudaSuccess); };
#define WEFT_WRAP(name) wrap<&Vendor::name>(#name, table.name);
  WEFT_VENDOR_CALLS(WEFT_WRAP)
  WEFT_NCCL_CALLS(WEFT_WRAP)
#undef WEFT_WRAP
}

int64_t call_count(std::string_view entry) {
  const std::scoped_lock lock(the_lock);
  return entries.at(entry).calls;
}

void fail_next(std::string_view entry) {
  const std::scoped_lock lock(the_lock);
  entries.at(entry).fails_next = true;
}

}  // namespace weft::test::gpu
