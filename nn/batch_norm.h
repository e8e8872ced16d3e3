#pragma once

#include <weft/distributed/group.h>
#include <weft/graph/module/mode.h>
#include <weft/graph/module/module.h>
#include <weft/graph/module/variable.h>

#include <optional>

// Both take [batch, ..., channels], compute in at least f32, and return the dtype of their input.
namespace weft::nn {

struct BatchNormOptions {
  /// Added to the variance.
  double eps = 1e-5;
  /// The weight of each batch in the running statistics, as in PyTorch. Flax's momentum is 1 minus this.
  double momentum = 0.1;
  /// Whether the running variance takes each batch's unbiased variance, as in PyTorch, or the biased one, as
  /// in Flax. Training always normalizes by the biased one.
  bool unbiased_running_var = true;
  /// Whether to learn a scale, which starts at 1, and a shift, which starts at 0.
  bool weight = true;
  bool bias = true;
  /// Of the parameters. The running statistics are at least f32.
  DType dtype = DType::f32;
  /// The ranks whose batches, of any sizes, are normalized as one. All must then call the layer together in
  /// `Mode::train`. Each rank's gradient holds terms of the others' losses, so if their batches are to count
  /// unequally, weight the losses and not the gradients.
  distributed::Group group{};
};

/// Normalizes each channel over all other axes (Ioffe and Szegedy, 2015). `Mode::train` uses the batch's
/// statistics and moves the running ones toward them; `Mode::eval` uses the running ones.
class BatchNorm {
 public:
  BatchNorm(int64_t channels, const BatchNormOptions& options = {});

  /// `mask` has the shape of `x` without the channels. Positions where it is 0 are left out of the
  /// statistics, and give 0. A batch too small to estimate a statistic leaves the running one as it is.
  Tensor operator()(const Tensor& x, const Tensor& mask = {}) const;

  // All are [channels].
  std::optional<Param> weight;
  std::optional<Param> bias;
  BatchStat running_mean;
  BatchStat running_var;
  /// As in the options. Set it through `for_each_module` in a model that is already built.
  distributed::Group group;

  WEFT_MODULE(BatchNorm, weight, bias, running_mean, running_var, group, eps, momentum, unbiased_running_var,
              mode)

 private:
  double eps;
  double momentum;
  bool unbiased_running_var;
  ModeFlag mode;
};

/// As in `BatchNormOptions`.
struct GroupNormOptions {
  double eps = 1e-5;
  bool weight = true;
  bool bias = true;
  DType dtype = DType::f32;
};

/// Normalizes each example's groups of channels (Wu and He, 2018). With a group per channel it is instance
/// normalization.
class GroupNorm {
 public:
  /// `groups` must divide `channels`.
  GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  std::optional<Param> weight;  // [channels]
  std::optional<Param> bias;    // [channels]

  WEFT_MODULE(GroupNorm, weight, bias, groups, channels, eps)

 private:
  int64_t groups;
  int64_t channels;
  double eps;
};

}  // namespace weft::nn
