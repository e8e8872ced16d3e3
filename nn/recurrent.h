#pragma once

#include <weft/graph/module/rngs.h>
#include <weft/graph/module/tree.h>
#include <weft/nn/initializers.h>

#include <map>
#include <string>
#include <utility>

// Recurrent layers, from [batch, time, features] to [batch, time, directions * hidden_width]. Each is one
// `scan` per layer and direction, so compiling it costs the same at any length.
//
// Their parameters' paths are PyTorch's names: `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0`, `bias_hh_l0`,
// then `weight_ih_l1` and so on, with `_reverse` added for the second direction.
namespace weft::nn {

struct RecurrentOptions {
  /// Each layer reads the outputs of the one before.
  int64_t layers = 1;
  /// Each layer also reads from the last token to the first; those outputs follow the forward ones.
  bool bidirectional = false;
  /// Whether both projections have one.
  bool bias = true;
  /// Both default to PyTorch's: uniform within 1 / sqrt(hidden_width) of 0.
  Initializer weight_init;
  Initializer bias_init;
  /// Of the parameters and the state.
  DType dtype = DType::f32;
};

/// What one call of a recurrent layer may be given beside its input.
template <class RecurrentState>
struct RecurrentInputs {
  /// Each of its tensors is [layers * directions, batch, hidden_width], and zeros if left out.
  RecurrentState state;
  /// Integers [batch]: how many tokens of each example are real. The padding that follows them leaves the
  /// state as it is, and its outputs are 0.
  Tensor lengths;
};

/// What one call gives. A GRU's state is one tensor, like an LSTM's `hidden`.
template <class RecurrentState>
struct RecurrentResult {
  /// [batch, time, directions * hidden_width]: the last layer's hidden state after each token.
  Tensor outputs;
  /// The final state, from which another call can go on.
  RecurrentState state;
};

/// Each is [layers * directions, batch, hidden_width].
struct LSTMState {
  Tensor hidden;
  Tensor cell;
};

/// Long short-term memory (Hochreiter and Schmidhuber, 1997). The gates are stacked in the order i, f, g, o:
///
///     i, f, g, o = weight_ih x + bias_ih + weight_hh hidden + bias_hh
///     cell' = sigmoid(f) cell + sigmoid(i) tanh(g)
///     hidden' = sigmoid(o) tanh(cell')
class LSTM {
 public:
  LSTM(int64_t in_features, int64_t hidden_width, const Rngs& rngs, const RecurrentOptions& options = {});

  RecurrentResult<LSTMState> operator()(const Tensor& x, const RecurrentInputs<LSTMState>& inputs = {}) const;

  /// By path: this field adds no segment of its own.
  std::map<std::string, Param> params;

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = LSTM;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  LSTM weft_rebuild(detail::Rebuilder& rebuilder) const;

  explicit LSTM(std::map<std::string, Param> rebuilt) : params(std::move(rebuilt)) {}
};

/// Gated recurrent unit (Cho et al., 2014), in PyTorch's form. The gates are stacked in the order r, z, n:
///
///     xr, xz, xn = weight_ih x + bias_ih
///     hr, hz, hn = weight_hh hidden + bias_hh
///     z = sigmoid(xz + hz)
///     hidden' = (1 - z) tanh(xn + sigmoid(xr + hr) hn) + z hidden
class GRU {
 public:
  GRU(int64_t in_features, int64_t hidden_width, const Rngs& rngs, const RecurrentOptions& options = {});

  RecurrentResult<Tensor> operator()(const Tensor& x, const RecurrentInputs<Tensor>& inputs = {}) const;

  /// By path: this field adds no segment of its own.
  std::map<std::string, Param> params;

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = GRU;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  GRU weft_rebuild(detail::Rebuilder& rebuilder) const;

  explicit GRU(std::map<std::string, Param> rebuilt) : params(std::move(rebuilt)) {}
};

}  // namespace weft::nn
