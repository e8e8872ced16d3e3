#include <weft/core/ops.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>
#include <weft/nn/recurrent.h>

#include <cmath>
#include <vector>

namespace weft::nn {
namespace {

using Params = std::map<std::string, Param>;
/// A cell's state, of which the first part is the hidden state that it outputs.
using Parts = std::vector<Tensor>;

/// What tells one kind of recurrent layer from another.
struct Cell {
  std::string_view name;
  int64_t gates;
  /// Both projections are [batch, gates * hidden_width].
  Parts (*step)(const Tensor& from_input, const Tensor& from_hidden, const Parts& state);
};

Parts lstm_step(const Tensor& from_input, const Tensor& from_hidden, const Parts& state) {
  const std::vector<Tensor> gates = split(from_input + from_hidden, 4, -1);
  const Tensor cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

Parts gru_step(const Tensor& from_input, const Tensor& from_hidden, const Parts& state) {
  const std::vector<Tensor> x = split(from_input, 3, -1);
  const std::vector<Tensor> h = split(from_hidden, 3, -1);
  const Tensor kept = sigmoid(x[1] + h[1]);
  const Tensor candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {(1 - kept) * candidate + kept * state[0]};
}

constexpr Cell kLstm{.name = "LSTM", .gates = 4, .step = lstm_step};
constexpr Cell kGru{.name = "GRU", .gates = 3, .step = gru_step};

/// One direction of one layer.
struct Pass {
  int64_t layer = 0;
  bool reverse = false;

  std::string path(std::string_view param) const {
    return detail::concat(param, "_l", layer, reverse ? "_reverse" : "");
  }
};

Params make_params(const Cell& cell, int64_t in_features, int64_t hidden_width, const Rngs& rngs,
                   const RecurrentOptions& options) {
  detail::require_size(cell.name, "in_features", in_features);
  detail::require_size(cell.name, "hidden_width", hidden_width);
  detail::require_size(cell.name, "layers", options.layers);
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_width));
  const int64_t directions = options.bidirectional ? 2 : 1;
  const int64_t rows = cell.gates * hidden_width;

  Params params;
  const auto add = [&](const std::string& path, const Initializer& chosen, const Shape& shape) {
    params.emplace(path, detail::make_param(cell.name, chosen ? chosen : init::uniform(-bound, bound), rngs(),
                                            shape, options.dtype));
  };
  for (int64_t layer = 0; layer < options.layers; ++layer) {
    const int64_t features = layer == 0 ? in_features : directions * hidden_width;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const Pass pass{.layer = layer, .reverse = direction == 1};
      add(pass.path("weight_ih"), options.weight_init, {rows, features});
      add(pass.path("weight_hh"), options.weight_init, {rows, hidden_width});
      if (!options.bias) continue;
      add(pass.path("bias_ih"), options.bias_init, {rows});
      add(pass.path("bias_hh"), options.bias_init, {rows});
    }
  }
  return params;
}

/// Bools [time, batch, 1], or undefined if there are no `lengths`.
Tensor token_mask(std::string_view who, const Tensor& lengths, const Tensor& x) {
  if (!lengths.defined()) return {};
  if (!is_integer(lengths.dtype()) || lengths.shape() != Shape{x.shape(0)}) {
    fail(who, ": got lengths of ", lengths.dtype(), lengths.shape(),
         " but needs integers of shape [batch], here [", x.shape(0), "]");
  }
  return arange(x.shape(1))[{ellipsis, new_axis, new_axis}] < expand_dims(lengths, 1);
}

/// The layers that `params` describe, for the length of one call.
class Stack {
 public:
  Stack(const Cell& cell, const Params& params)
      : cell_(cell), params_(params), directions_(has({.reverse = true}) ? 2 : 1) {
    while (has({.layer = layers_})) ++layers_;
  }

  RecurrentResult<Parts> operator()(const Tensor& x, Parts initial, const Tensor& lengths) const {
    check_input(x);
    const DeviceScope beside_input(x.device());
    for (Tensor& part : initial) part = checked_or_zeros(part, x);
    const Tensor is_token = token_mask(cell_.name, lengths, x);

    Tensor sequence = swapaxes(x, 0, 1);  // [time, batch, features]
    // Padding may hold anything, and a NaN there would reach the gradients through the masks.
    if (is_token.defined()) sequence = where(is_token, sequence, 0);

    std::vector<std::vector<Tensor>> finals(initial.size());  // for each part, one entry per pass
    for (int64_t layer = 0; layer < layers_; ++layer) {
      std::vector<Tensor> outputs;
      for (int64_t direction = 0; direction < directions_; ++direction) {
        Parts start = initial;
        for (Tensor& part : start) part = part[layer * directions_ + direction];
        const auto [end, hidden] =
            run({.layer = layer, .reverse = direction == 1}, sequence, start, is_token);
        for (size_t part = 0; part < end.size(); ++part) finals[part].push_back(end[part]);
        outputs.push_back(hidden);
      }
      sequence = concatenate(outputs, -1);
    }

    RecurrentResult<Parts> result{.outputs = swapaxes(sequence, 0, 1)};
    for (const std::vector<Tensor>& passes : finals) result.state.push_back(stack(passes));
    return result;
  }

 private:
  bool has(const Pass& pass) const { return params_.contains(pass.path("weight_ih")); }

  /// Undefined for a bias that the layer was built without.
  Tensor value(const Pass& pass, std::string_view param) const {
    const auto found = params_.find(pass.path(param));
    return found == params_.end() ? Tensor() : found->second.value();
  }

  void check_input(const Tensor& x) const {
    const Tensor weight = value({}, "weight_ih");
    detail::require_defined(cell_.name, "input", x);
    if (x.rank() != 3 || x.shape(-1) != weight.shape(-1)) {
      fail(cell_.name, ": got input of shape ", x.shape(), " but needs [batch, time, ", weight.shape(-1),
           "]");
    }
    detail::require_fits_weight(cell_.name, "input", x, weight);
  }

  Tensor checked_or_zeros(const Tensor& part, const Tensor& x) const {
    const Shape shape{layers_ * directions_, x.shape(0), value({}, "weight_hh").shape(-1)};
    if (!part.defined()) return zeros(shape, x.dtype());
    if (part.shape() != shape || part.dtype() != x.dtype()) {
      fail(cell_.name, ": got a state of ", part.dtype(), part.shape(), " but needs ", x.dtype(), shape,
           " ([layers * directions, batch, hidden_width])");
    }
    return part;
  }

  /// The final state, and the hidden state after each token: [time, batch, hidden_width].
  std::pair<Parts, Tensor> run(const Pass& pass, const Tensor& sequence, const Parts& start,
                               const Tensor& is_token) const {
    const Tensor weight = value(pass, "weight_hh");
    const Tensor bias = value(pass, "bias_hh");
    const auto step = [&](const Parts& state, const std::pair<Tensor, Tensor>& token) {
      const auto& [from_input, is_real] = token;
      Parts next = cell_.step(from_input, linear(state[0], weight, bias), state);
      if (!is_real.defined()) return std::pair(next, next[0]);
      for (size_t part = 0; part < next.size(); ++part) next[part] = where(is_real, next[part], state[part]);
      return std::pair(next, where(is_real, next[0], 0));
    };
    const Tensor from_inputs = linear(sequence, value(pass, "weight_ih"), value(pass, "bias_ih"));
    return scan(step, start, std::pair(from_inputs, is_token), {.reverse = pass.reverse});
  }

  const Cell& cell_;
  const Params& params_;
  int64_t directions_;
  int64_t layers_ = 0;
};

}  // namespace

LSTM::LSTM(int64_t in_features, int64_t hidden_width, const Rngs& rngs, const RecurrentOptions& options)
    : params(make_params(kLstm, in_features, hidden_width, rngs, options)) {}

RecurrentResult<LSTMState> LSTM::operator()(const Tensor& x, const RecurrentInputs<LSTMState>& inputs) const {
  const auto [outputs, state] =
      Stack(kLstm, params)(x, {inputs.state.hidden, inputs.state.cell}, inputs.lengths);
  return {.outputs = outputs, .state = {.hidden = state[0], .cell = state[1]}};
}

void LSTM::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  detail::walk(params, visitor, path);
}

LSTM LSTM::weft_rebuild(detail::Rebuilder& rebuilder) const {
  return LSTM(detail::rebuild(params, rebuilder));
}

GRU::GRU(int64_t in_features, int64_t hidden_width, const Rngs& rngs, const RecurrentOptions& options)
    : params(make_params(kGru, in_features, hidden_width, rngs, options)) {}

RecurrentResult<Tensor> GRU::operator()(const Tensor& x, const RecurrentInputs<Tensor>& inputs) const {
  const auto [outputs, state] = Stack(kGru, params)(x, {inputs.state}, inputs.lengths);
  return {.outputs = outputs, .state = state[0]};
}

void GRU::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  detail::walk(params, visitor, path);
}

GRU GRU::weft_rebuild(detail::Rebuilder& rebuilder) const { return GRU(detail::rebuild(params, rebuilder)); }

}  // namespace weft::nn
