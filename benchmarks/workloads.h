#pragma once

#include <cstdint>
#include <optional>

#include "harness.h"

// Each workload builds its model, measures it and returns its figures. main.cpp names and describes them.
//
// All but closure are f32 unless told otherwise, with no dropout and no padding mask. A training step is
// forward, backward, update and reading the loss on the host.
namespace bench {

struct Settings {
  Budget budget{.steps = 0, .seconds = 60};
  /// Whether to take the model and batch that fill a GPU.
  bool large = false;
  /// Each replaces one of a transformer's sizes.
  std::optional<int64_t> layers;
  std::optional<int64_t> width;
  std::optional<int64_t> heads;
  std::optional<int64_t> tokens;
  /// Replaces the size of a transformer's or a UNet's batch.
  std::optional<int64_t> batch;
  /// Whether a decoder loops over its blocks with `scan`, and recomputes each with `remat`.
  bool scan = false;
  bool remat = false;
  /// Whether to train under `autocast`, or to decode with bf16 weights and caches.
  bool bf16 = false;
  /// Whether the ranks share out the optimizer's state.
  bool sharded = false;
  /// Whether to stop once the step is compiled.
  bool compile_only = false;
  /// The side of closure's weight, and whether that is an argument instead of a capture.
  std::optional<int64_t> dim;
  bool pass_weight = false;
  /// About how many ops chain has.
  std::optional<int64_t> ops;
  /// The height and width of a UNet's images.
  std::optional<int64_t> side;
};

support::Figures run_mlp(const Settings& settings);
support::Figures run_deep(const Settings& settings);
support::Figures run_gpt(const Settings& settings);
support::Figures run_bert(const Settings& settings);
support::Figures run_bert_soap(const Settings& settings);
support::Figures run_unet(const Settings& settings);
support::Figures run_unet_memory(const Settings& settings);
support::Figures run_varlen(const Settings& settings);
support::Figures run_shapes(const Settings& settings);
support::Figures run_decode(const Settings& settings);
support::Figures run_small_ops(const Settings& settings);
support::Figures run_closure(const Settings& settings);
support::Figures run_chain(const Settings& settings);

}  // namespace bench
