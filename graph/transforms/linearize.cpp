#include <weft/core/ir/observer.h>
#include <weft/core/lru_cache.h>
#include <weft/core/ops/control.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/linearize.h>
#include <weft/graph/transforms/watched.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr size_t kRemembered = 32;

/// From (inputs, cotangents) to (outputs, the inputs' cotangents).
Closure trace_both_passes(const Graph& body, const LinearizeRequest& request) {
  TensorTypes types = body.types_of(body.inputs);
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    if (request.has_cotangent[i]) types.push_back(body.values[body.outputs[i]]);
  }
  return trace_graph(span_of(types), request.device, [&](TensorSpan given) {
    Tape tape;
    Tensors inputs = joined({given.first(body.inputs.size())});
    Tensors watched;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (request.wanted[i]) inputs[i] = watched.emplace_back(tape.watch(inputs[i]));
    }
    const Tensors outputs = evaluate(body, span_of(inputs));
    Tensors cotangents;
    for (size_t next = inputs.size(); const bool has_one : request.has_cotangent) {
      cotangents.push_back(has_one ? given[next++] : Tensor());
    }
    const std::vector<Tensor> gradients =
        or_zeros(tape.backward(span_of(outputs), span_of(cotangents)), span_of(watched));
    return joined({span_of(outputs), gradients});
  });
}

/// Cuts the graph of both passes in two. What the outputs need goes forward; the rest, and any view, is left
/// for the backward pass to make, so that the residuals are those that the same ops would keep outside a
/// subgraph.
class Cut {
 public:
  Cut(const Graph& joint, const LinearizeRequest& request)
      : joint_(joint),
        request_(request),
        primals_(std::span(joint.inputs).first(request.wanted.size())),
        results_(std::span(joint.outputs).first(request.has_cotangent.size())),
        is_forward_(joint.nodes.size()),
        is_backward_(joint.nodes.size()) {}

  Linearized run(std::vector<Tensor> captures) {
    if (!request_.recompute) mark_forward();
    const std::vector<ValueId> residuals = mark_backward();

    std::vector<ValueId> outputs(results_.begin(), results_.end());
    std::vector<size_t> positions;
    for (const ValueId residual : residuals) {
      const auto reusable = results_.subspan(request_.carries);
      const auto found = std::ranges::find(reusable, residual);
      positions.push_back(found != reusable.end() ? request_.carries + (found - reusable.begin())
                                                  : outputs.size());
      if (found == reusable.end()) outputs.push_back(residual);
    }
    std::vector<ValueId> inputs = joint_.inputs;
    inputs.insert(inputs.begin() + std::ssize(primals_), residuals.begin(), residuals.end());
    const auto for_backward = std::span(inputs).subspan(request_.carries);
    return {request_.recompute ? request_.body
                               : Subgraph(extract(joint_, primals_, is_forward_, outputs), request_.body),
            std::move(positions),
            Subgraph(extract(joint_, for_backward, is_backward_,
                             std::span(joint_.outputs).subspan(results_.size()))),
            std::move(captures)};
  }

 private:
  static bool any_of(const auto& ids, const std::vector<bool>& flags) {
    return std::ranges::any_of(ids, [&](ValueId id) { return flags[id]; });
  }
  static void mark(const auto& ids, std::vector<bool>& flags) {
    for (const ValueId id : ids) flags[id] = true;
  }

  void mark_forward() {
    std::vector<bool> is_needed(joint_.values.size());
    mark(results_, is_needed);
    // The body's own collectives come first among the effects, and stay with it even if nothing uses them.
    const auto is_effect = [](const Node& node) { return has_effect(*node.op, node.attrs); };
    auto own_effects = std::ranges::count_if(request_.body.graph().nodes, is_effect);
    for (size_t position = 0; position < joint_.nodes.size() && own_effects > 0; ++position) {
      is_forward_[position] = is_effect(joint_.nodes[position]);
      if (is_forward_[position]) --own_effects;
    }
    for (size_t position = joint_.nodes.size(); position-- > 0;) {
      const Node& node = joint_.nodes[position];
      is_forward_[position] = is_forward_[position] || any_of(node.outputs(), is_needed);
      if (is_forward_[position]) mark(node.inputs, is_needed);
    }
  }

  /// Returns the residuals.
  std::vector<ValueId> mark_backward() {
    std::vector<ValueId> residuals;
    std::vector<bool> is_needed(joint_.values.size());
    const auto keep_needed = [&](const auto& ids) {
      std::ranges::copy_if(ids, std::back_inserter(residuals), [&](ValueId id) { return is_needed[id]; });
    };
    mark(std::span(joint_.outputs).subspan(results_.size()), is_needed);
    for (size_t position = joint_.nodes.size(); position-- > 0;) {
      const Node& node = joint_.nodes[position];
      if (is_forward_[position] && node.op->kind != OpKind::view) {
        keep_needed(node.outputs());
      } else if (any_of(node.outputs(), is_needed) || has_effect(*node.op, node.attrs)) {
        is_backward_[position] = true;
        mark(node.inputs, is_needed);
      }
    }
    keep_needed(primals_.first(request_.carries));
    return residuals;
  }

  const Graph& joint_;
  const LinearizeRequest& request_;
  std::span<const ValueId> primals_;
  std::span<const ValueId> results_;
  std::vector<bool> is_forward_;  // by node
  std::vector<bool> is_backward_;
};

Linearized differentiate(const LinearizeRequest& request) {
  auto [joint, captures] = trace_both_passes(request.body.graph(), request);
  return Cut(merge_extensions(joint), request).run(std::move(captures));
}

}  // namespace

std::shared_ptr<const Linearized> linearize(LinearizeRequest request) {
  // The body has had its effects, and may be differentiated any number of times. So one with effects runs
  // again without them, and any prints or checks that are left belong to the backward pass.
  if (request.body.has_effect()) request.body = Subgraph(remove_effects(request.body.graph()));
  if (ScopedObserver::current() != nullptr) return std::make_shared<const Linearized>(differentiate(request));

  using Entry = std::pair<LinearizeRequest, std::shared_ptr<const Linearized>>;
  thread_local LruCache<Entry> cache(kRemembered);
  const uint64_t hash = request.body.hash();
  if (const Entry* found = cache.find(hash, [&](const Entry& entry) { return entry.first == request; }))
    return found->second;
  auto linearized = std::make_shared<const Linearized>(differentiate(request));
  return cache.insert(hash, {std::move(request), std::move(linearized)}).second;
}

}  // namespace weft::detail
