#include <weft/backends/cuda/attention.h>
#include <weft/backends/cuda/cudnn/attention_graph.h>
#include <weft/backends/cuda/cudnn/engines.h>
#include <weft/backends/cuda/fused_attention.h>
#include <weft/backends/cuda/recipe.h>

#include <algorithm>
#include <limits>

namespace weft::detail::cuda {

namespace {

using namespace cudnn;
using Exprs = std::span<const Expr>;

constexpr size_t kMaskPosition = 4;
constexpr int64_t kVectorElements = kVectorBytes / size_of(DType::bf16);
constexpr int64_t kMostBlocks = 65535;  // along a grid's y and z
/// Earlier ones need workarounds for ragged lengths, and for queries that see no key.
constexpr size_t kOldestVersion = 91900;
constexpr double kHidden = -std::numeric_limits<double>::infinity();

std::span<const View> own_inputs(const Step& step) {
  return std::span(step.inputs).subspan(step.op->id == Op::attention ? 0 : kSavedForBackward);
}

/// A single query is the last, and sees every key.
bool hides_later_keys(const Step& step) {
  return std::get<AttentionAttrs>(step.attrs).causal && own_inputs(step)[0].shape[1] > 1;
}

/// The backward pass lets the zeros that fill its last tile into exp(score - logsumexp), and so gives NaN if
/// the logsumexp is below -88 (NVIDIA/cudnn-frontend, 628 and 1072).
bool overflows_in_backward(const Step& step) {
  constexpr int64_t kTileKeys = 128;
  const std::span<const View> inputs = own_inputs(step);
  const bool hides_tile_end = hides_later_keys(step) && inputs.size() <= kMaskPosition;
  return inputs[0].shape[1] == 1 || (inputs[1].shape[1] % kTileKeys == kTileKeys / 2 && !hides_tile_end);
}

/// cuDNN's heuristics also offer engines for some cases that its documentation rules out.
bool is_supported(const Step& step, const Target& target) {
  const std::span<const View> inputs = own_inputs(step);
  const Shape& query = inputs[0].shape;
  const Shape& value = inputs[2].shape;
  const int generation = target.gpu.architecture() / 10;
  if (generation < 8 || cudnnGetVersion() < kOldestVersion) return false;
  if (inputs[0].dtype != DType::bf16 && inputs[0].dtype != DType::f16) return false;
  if (query.elements() == 0 || value.elements() == 0 || value[1] == 1) return false;
  if (query[0] > kMostBlocks || query[2] > kMostBlocks) return false;

  const int64_t widest = generation == 9 ? 256 : 128;
  for (const int64_t width : {query[3], value[3]}) {
    if (width % kVectorElements != 0 || width > widest) return false;
  }
  // Adding a large mask to the scores would swamp the logsumexp, which cuDNN keeps as one number.
  const bool has_mask = inputs.size() > kMaskPosition;
  if (has_mask && inputs[kMaskPosition].dtype != DType::bool_) return false;
  if (hides_later_keys(step) && (has_mask ? query[1] != value[1] : query[1] > value[1])) return false;
  if (step.op->id == Op::attention) return true;
  // After Hopper, the pattern without atomic sums no longer implies a deterministic engine.
  return !overflows_in_backward(step) && (!target.options.deterministic || generation <= 9);
}

class FusedAttention {
 public:
  FusedAttention(const Step& step, const Target& target) : recipe_(step, target) {
    const size_t first = step.op->id == Op::attention ? 0 : kSavedForBackward;
    views_.query = readable(recipe_.input(first));
    views_.key = readable(recipe_.input(first + 1));
    views_.value = readable(recipe_.input(first + 2));
    views_.scale = *recipe_.input(first + 3).reshaped({1, 1, 1, 1});
    views_.statistic = recipe_.scratch({views_.query.shape.with(3, 1), DType::f32});
    views_.causal = hides_later_keys(step);
    if (own_inputs(step).size() > kMaskPosition) mask_ = compacted(recipe_.input(first + kMaskPosition));
  }

  std::optional<Launch> forward() {
    if (mask_) views_.bias = bias_from(*mask_);
    views_.out = writable(recipe_.output(0));
    OperationGraph graph(recipe_.target());
    add_attention(graph, views_);
    if (!add(graph)) return std::nullopt;
    recipe_.map({views_.statistic}, terms_of(recipe_.output(1)),
                [](Exprs v) { return std::vector{v[0], v[0].constant(0)}; });
    return finish();
  }

  std::optional<Launch> backward() {
    // The weights are exp(score - statistic), which must be 0 and not NaN for a query that sees no key.
    recipe_.map(terms_of(recipe_.input(2)), {views_.statistic}, [](Exprs v) {
      const Expr total = v[0] + v[1];
      return std::vector{total.equals(kHidden).select(total.constant(0), total)};
    });
    // cuDNN 9.19 accepts one row for all queries here too, but then gives wrong gradients.
    if (mask_) views_.bias = bias_from(mask_->broadcast(mask_->shape.with(2, views_.query.shape[2])));
    views_.out = readable(recipe_.input(1));
    AttentionGradientViews gradients{.cotangent = readable(recipe_.input(0)),
                                     .query = writable(recipe_.output(0)),
                                     .key = writable(recipe_.output(1)),
                                     .value = writable(recipe_.output(2)),
                                     .row_sums = recipe_.scratch(views_.statistic.type())};
    if (!recipe_.target().options.deterministic) {
      gradients.query_sums = recipe_.scratch({views_.query.shape, DType::f32});
    }
    OperationGraph graph(recipe_.target());
    add_attention_backward(graph, views_, gradients);
    return add(graph) ? std::optional(finish()) : std::nullopt;
  }

 private:
  /// From [batch, positions, heads, width] to cuDNN's order. It checks even the strides that do not matter.
  static View described(View view) {
    const View dense = View::dense(view.buffer, view.type());
    for (int axis = 0; axis < 4; ++axis) {
      if (view.shape[axis] == 1) view.strides[axis] = dense.strides[axis];
    }
    return view.transposed({0, 2, 1, 3});
  }

  /// The two terms of a logsumexp, each shaped as the statistic is.
  static std::vector<View> terms_of(const View& logsumexp) {
    const View terms = logsumexp.transposed({0, 1, 3, 2});
    return {terms.part(3, 0, 1), terms.part(3, 1, 1)};
  }

  bool is_usable(const View& view) const {
    const Shape strides = described(view).strides;
    const auto keeps_alignment = [](int64_t stride) { return stride > 0 && stride % kVectorElements == 0; };
    return recipe_.target().alignment_of(view) >= kVectorBytes && strides[3] == 1 &&
           std::ranges::all_of(strides.slice(0, 3), keeps_alignment);
  }

  View readable(const View& view) {
    if (is_usable(view)) return described(view);
    const View copy = recipe_.scratch(view.type());
    recipe_.copy(view, copy);
    return described(copy);
  }

  View writable(const View& view) {
    if (is_usable(view)) return described(view);
    return described(deliveries_.emplace_back(recipe_.scratch(view.type()), view).first);
  }

  /// Without the rows that only repeat others.
  static View compacted(View mask) {
    for (int axis = 0; axis < 3; ++axis) {
      if (mask.strides[axis] == 0) mask.shape[axis] = 1;
    }
    return mask;
  }

  /// 0 where `mask` attends and -inf elsewhere. Each of its rows is aligned.
  View bias_from(const View& mask) {
    const int64_t keys = views_.key.shape[2];
    const Shape padded = mask.shape.with(3, divide_up(keys, kVectorElements) * kVectorElements);
    const View bias = recipe_.scratch({padded, views_.query.dtype}).part(3, 0, keys);
    recipe_.map({mask}, {bias}, [](Exprs v) {
      const Expr zero = v[0].constant(0).bitcast(DType::f32);
      return std::vector{v[0].select(zero, zero.constant(kHidden))};
    });
    return bias;
  }

  bool add(const OperationGraph& graph) {
    const CudaOptions& options = recipe_.target().options;
    EngineRules rules{.deterministic = options.deterministic};
    // Only without atomic sums may the workspace grow with the square of the length.
    if (options.deterministic) rules.workspace_bytes = options.workspace_bytes;
    std::optional<Launch> launch = prepare_graph(graph, rules);
    if (launch) recipe_.add(std::move(*launch), graph.operands());
    return launch.has_value();
  }

  Launch finish() {
    for (const auto& [from, to] : deliveries_) recipe_.copy(from, to);
    return recipe_.finish();
  }

  Recipe recipe_;
  AttentionViews views_;
  std::optional<View> mask_;
  std::vector<std::pair<View, View>> deliveries_;  // from scratch to the outputs that cuDNN cannot write
};

}  // namespace

std::optional<Launch> prepare_fused_attention(const Step& step, const Target& target) {
  if (!is_supported(step, target)) return std::nullopt;
  FusedAttention attention(step, target);
  return step.op->id == Op::attention ? attention.forward() : attention.backward();
}

}  // namespace weft::detail::cuda
