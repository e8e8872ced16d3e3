#pragma once

#include <cstdint>
#include <optional>

#include "harness.h"

// Each workload builds its model, measures it and returns its figures. main.cpp lists them by name.
//
// All are f32, with no dropout and no padding mask. A step is forward, backward, update and reading the loss
// on the host, and every step uses the same random batch.
namespace bench {

struct Settings {
  Budget budget;
  /// Replaces a transformer's depth.
  std::optional<int64_t> layers;
};

/// 97 parameters under SGD: the cost of a call.
support::Figures run_mlp(const Settings& settings);
/// A decoder of 48 narrow layers: the cost of each kernel and each parameter.
support::Figures run_deep(const Settings& settings);
/// A decoder of 10.8 million parameters on 8 x 256 tokens.
support::Figures run_gpt(const Settings& settings);
/// BERT-base classifying 8 x 128 tokens.
support::Figures run_bert(const Settings& settings);

}  // namespace bench
