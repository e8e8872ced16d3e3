#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/transfers.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// As in device/basics.cuh.
struct Failure {
  int64_t code = 0;
  int64_t value = 0;
  int64_t bound = 0;
};

}  // namespace

Failures::Failures(Gpu& gpu) : gpu_(gpu) {
  WEFT_CUDA_CALL(cudaMalloc, &record_, sizeof(Failure));
  WEFT_CUDA_CALL(cudaMemsetAsync, record_, 0, sizeof(Failure), gpu.stream());
}

int64_t Failures::number_of(const std::string& message) {
  const int64_t number = std::ranges::find(messages_, message) - messages_.begin();
  if (number == std::ssize(messages_)) messages_.push_back(message);
  return number;
}

void Failures::throw_if_any() {
  Failure failure;
  download(gpu_, record_, &failure, sizeof(failure));
  if (failure.code == 0) return;
  WEFT_CUDA_CALL(cudaMemsetAsync, record_, 0, sizeof(Failure), gpu_.stream());
  if (failure.code == kMessageCode) throw ValueError(messages_.at(failure.value));
  fail_index(static_cast<IndexKind>(failure.code - kFirstIndexCode), failure.value, failure.bound);
}

void Failures::forget() noexcept {
  // An exception is already on its way. If this fails too, the device is lost, and the next call will say so.
  if (vendor().cudaMemsetAsync(record_, 0, sizeof(Failure), gpu_.stream()) != cudaSuccess)
    vendor().cudaGetLastError();
}

}  // namespace weft::detail::cuda
