#pragma once

#include <weft/backends/cuda/cudnn/graph.h>

#include <optional>
#include <string_view>

namespace weft::detail::cuda::cudnn {

/// This GPU's handle, which works on its stream.
cudnnHandle_t handle_of(Gpu& gpu);

/// An engine, ready to run any graph of one signature.
class Plan {
 public:
  /// Nothing if the engine turns out not to support its graph. Compiles kernels if the engine needs that.
  static std::optional<Plan> build(Gpu& gpu, const Descriptor& engine_configuration);
  /// Nothing if cuDNN does not accept `saved`.
  static std::optional<Plan> load(Gpu& gpu, std::string_view saved);
  /// Includes the kernels that were compiled for it.
  std::string save() const;

  int64_t workspace_bytes() const { return workspace_bytes_; }
  /// It takes the addresses of `graph.operands()`.
  Launch launch(const OperationGraph& graph) const;

 private:
  Plan(cudnnHandle_t handle, Descriptor descriptor);

  static std::optional<Plan> finalize(Gpu& gpu, Descriptor& descriptor);

  cudnnHandle_t handle_;
  Descriptor descriptor_;
  int64_t workspace_bytes_;
};

}  // namespace weft::detail::cuda::cudnn
