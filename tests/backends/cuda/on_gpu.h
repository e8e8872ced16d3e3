#pragma once

#include <string>

#include "core/trials.h"

// What the tests share that run both on a real GPU and on its double.
namespace weft::test {

using In = const TensorList&;
using X = const Tensor&;

inline constexpr Device kGpu = Device::cuda();

/// Defined beside each executable's `main`.
bool is_on_double();

/// The double runs the host's compiler for each batch of new kernels and is far slower than a GPU, so it gets
/// less work, in fewer batches.
template <class T>
T by_target(T on_gpu, T on_double) {
  return std::move(is_on_double() ? on_double : on_gpu);
}

class ScopedCudaOptions {
 public:
  [[nodiscard]] explicit ScopedCudaOptions(const CudaOptions& options) { set_cuda_options(options); }
  ScopedCudaOptions(const ScopedCudaOptions&) = delete;
  ScopedCudaOptions& operator=(const ScopedCudaOptions&) = delete;
  ~ScopedCudaOptions() { set_cuda_options(previous_); }

 private:
  CudaOptions previous_ = cuda_options();
};

/// Within the tolerance of its dtype, of which the absolute part grows with the largest element: an element
/// that is a sum of many terms carries the rounding of the largest.
TensorMatcher IsCloseAtItsScale(const Tensor& expected);

/// Expects `matcher` of each result on the reference back end.
Trial trial_of(std::string name, const Function& f, const TensorList& inputs,
               TensorMatcher (*matcher)(const Tensor&) = IsCloseAtItsScale);

/// The result of `f`, and then its gradients.
Function with_gradients(const Expression& f);

/// What `answer` gives in a new process, which runs the current test up to its first `in_new_process` and
/// calls that one's `answer`. `environment` is as a shell takes it: "NAME=value".
std::string in_new_process(detail::FunctionRef<std::string()> answer, const std::string& environment = {});
/// Whether this is such a process.
bool is_new_process();

}  // namespace weft::test
