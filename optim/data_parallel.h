#pragma once

#include <weft/distributed/group.h>
#include <weft/optim/transformation.h>

#include <cstdint>

// The links that make an optimizer data-parallel; docs/data-parallel.md is the guide. Every rank makes the
// same optimizer, and calls `update` equally often. In a group of one they add nothing to the step.
namespace weft::optim {

struct GradientAveragingOptions {
  /// Gradients travel last parameter first, in buckets of up to this size, and a larger one by itself.
  /// Smaller buckets set out sooner, and larger ones make fewer messages.
  int64_t bucket_bytes = int64_t{4} << 20;
};

/// Replaces each gradient with its mean over the ranks of `group`. A rank weighs as much as the `examples`
/// that it gives to `Optimizer::update`, and one with none is left out. Either all ranks give that number or
/// none do.
///
/// It comes first in a chain, so that clipping and `skip_if_nonfinite` see what one process would. Only
/// `accumulate` is better placed before it: the ranks then communicate once per update.
Transformation average_gradients(const distributed::Group& group,
                                 const GradientAveragingOptions& options = {});

/// `transformation`, with each parameter's slots kept and its update worked out by one rank, which sends the
/// result to the others. It follows `average_gradients`, whose ranks get about equal memory and work
/// (Rajbhandari et al., "ZeRO: memory optimizations toward training trillion parameter models", 2020).
///
/// The result is unchanged. Whole-tree rules inside it, and `average_weights`, still run on every rank.
Transformation sharded(const Transformation& transformation);

}  // namespace weft::optim
