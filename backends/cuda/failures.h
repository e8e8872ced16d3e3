#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/core/ir/attrs.h>

#include <vector>

namespace weft::detail::cuda {

/// A kernel cannot throw, so it notes a bad value in a `Failure` in device memory, and the host looks there
/// before it does anything that could not be undone. One of the GPU's services.
class Failures {
 public:
  explicit Failures(Gpu& gpu);

  /// What kernels are given: where to report, and under which code.
  int64_t address() const { return reinterpret_cast<intptr_t>(record_); }
  static int64_t code_of(IndexKind kind) { return kFirstIndexCode + static_cast<int64_t>(kind); }
  /// The value reported under this code is the `number_of` a message.
  static constexpr int64_t kMessageCode = 1;
  int64_t number_of(const std::string& message);

  /// Waits for all queued work, and throws the `ValueError` for what it reported, if anything.
  void throw_if_any();
  /// Drops what the work queued so far may report.
  void forget() noexcept;

 private:
  static constexpr int64_t kFirstIndexCode = 2;

  Gpu& gpu_;
  void* record_ = nullptr;
  std::vector<std::string> messages_;
};

}  // namespace weft::detail::cuda
