#pragma once

#include <weft/graph/module/state.h>

// What rules are given besides gradients, and what they may give back. Parameters and gradients that are
// stored as bf16 or f16 arrive as f32.
namespace weft::optim {

/// What a `per_tensor` rule may know.
struct Step {
  /// The parameter before this update.
  Tensor param;
  /// How many updates have been completed: i32, of shape [].
  Tensor count;
};

/// What a `whole_tree` rule may know.
struct TreeStep {
  /// The parameters before this update, under the gradients' paths.
  State params;
  /// How many updates have been completed: i32, of shape [].
  Tensor count;
  /// How many examples the gradients are the mean of, as told to `Optimizer::update`: f32, of shape [].
  /// After `accumulate` it covers all the batches, and after `average_gradients` all the ranks.
  Tensor examples;
};

/// The result of a `whole_tree` rule that decides whether there is an update at all.
struct Gated {
  State updates;
  /// A bool of shape []. If it is false the rest of the chain does not run, and its slots, the parameters and
  /// the count stay as they are.
  Tensor proceed;
  /// What later rules are told in `TreeStep::examples`, if the updates stand for more than this rule was
  /// told.
  Tensor examples;
};

}  // namespace weft::optim
