#pragma once

#include <weft/graph/module/state.h>

#include <functional>
#include <string_view>

#include "backends/cuda/on_gpu.h"

namespace weft::test {

/// The examples' transformer, with dropout and many repeated ids, and its compiled training step.
class SmallGpt {
 public:
  SmallGpt(Device device, std::string_view optimizer);

  /// One step on the batch that `seed` stands for. Gives the loss.
  Tensor train(uint64_t seed, int64_t length = 16) const;
  /// Of the model and the optimizer.
  State state() const { return state_(); }
  void update(const State& state) const { update_(state); }

 private:
  Device device_;
  std::function<Tensor(X ids)> step_;
  std::function<State()> state_;
  std::function<void(const State&)> update_;
};

}  // namespace weft::test
