#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/transforms/subroutine.h>
#include <weft/optim/detail/chain_run.h>
#include <weft/optim/detail/example_count.h>
#include <weft/optim/detail/exchange.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace weft::detail {
namespace {

using Parameter = OptimizerLayout::Parameter;
using Stage = OptimizerLayout::Stage;
using TreeStage = OptimizerLayout::TreeStage;

/// The size of the buckets in which owners send their results.
constexpr int64_t kSentBytes = int64_t{4} << 20;

/// The first of `stages`, as many as one rank can run by itself or else every rank must run.
std::span<const Stage> first_stretch(std::span<const Stage> stages) {
  const auto has_slots = [](const Stage& stage) { return stage.is_sharded || stage.slots.count > 0; };
  const auto first = std::ranges::find_if(stages, has_slots);
  return {stages.begin(), std::find_if(first, stages.end(), [&](const Stage& stage) {
            return has_slots(stage) && stage.is_sharded != first->is_sharded;
          })};
}

/// A parameter's per-tensor stages wait until a whole-tree rule needs their result or the chain ends. All
/// that have gathered by then become one function, whose loops fuse.
class ChainRun {
 public:
  ChainRun(std::span<const Link> links, const OptimizerLayout& layout, OptimizerValues values,
           std::vector<Tensor> grads, Tensor examples)
      : links_(links),
        layout_(layout),
        values_(std::move(values)),
        updates_(std::move(grads)),
        examples_(std::move(examples), layout.ranks),
        stages_done_(updates_.size()) {}

  /// Runs `tree_stages`, which are those that remain, and the rest of the chain around them.
  void finish(std::span<const TreeStage> tree_stages) {
    for (size_t i = 0; i < tree_stages.size(); ++i) {
      const TreeStage& stage = tree_stages[i];
      run_per_tensor(stage.parameters, stage.link);
      if (const auto& averaging = links_[stage.link].averaging) {
        average(stage.parameters, averaging->bucket_bytes);
        continue;
      }
      const Tensor proceed = run_whole_tree(stage);
      if (!proceed.defined()) continue;
      finish_if(proceed, stage.link, tree_stages.subspan(i + 1));
      return;
    }
    std::vector<size_t> all(updates_.size());
    std::iota(all.begin(), all.end(), 0);
    run_per_tensor(all, links_.size());
    values_.params = updates_;
    values_.count += 1;
  }

  const OptimizerValues& values() const { return values_; }

 private:
  /// What the links after `gate` may change.
  std::vector<Tensor*> values_after(size_t gate) {
    std::vector<Tensor*> values{&values_.count};
    for (Tensor& param : values_.params) values.push_back(&param);
    for (size_t slot = 0; slot < values_.slots.size(); ++slot) {
      if (layout_.slots[slot].link > gate) values.push_back(&values_.slots[slot]);
    }
    return values;
  }

  void finish_if(const Tensor& proceed, size_t gate, std::span<const TreeStage> tree_stages) {
    const auto branch = [&](bool proceeds) {
      ChainRun rest = *this;
      if (proceeds) rest.finish(tree_stages);
      Tensors results;
      for (const Tensor* value : rest.values_after(gate)) results.push_back(*value);
      return results;
    };
    const Tensors results = apply_cond(proceed, [&] { return branch(true); }, [&] { return branch(false); });
    for (size_t i = 0; Tensor* value : values_after(gate)) *value = results[i++];
  }

  /// A model's fields are mostly in the order of their use, so the backward pass finishes the last first.
  void average(std::span<const size_t> parameters, int64_t bucket_bytes) {
    std::vector<Tensor*> grads(parameters.size());
    std::ranges::transform(parameters, grads.rbegin(), [&](size_t i) { return &updates_[i]; });
    sum_shares(grads, examples_.share(), layout_.ranks, bucket_bytes);
  }

  /// Returns the rule's `proceed`.
  Tensor run_whole_tree(const TreeStage& stage) {
    const Link& link = links_[stage.link];
    State grads;
    optim::TreeStep step{.count = values_.count, .examples = examples_.count(stage.is_averaged)};
    for (const size_t i : stage.parameters) {
      grads.set(layout_.parameters[i].path, widened(updates_[i]));
      step.params.set(layout_.parameters[i].path, widened(values_.params[i]));
    }
    const auto [first, count] = stage.slots;
    TreeRule::Slots slots{.structure = stage.structure};
    for (size_t slot = first; slot < first + count; ++slot)
      slots.values.set(layout_.slots[slot].name, values_.slots[slot]);

    const auto [updates, proceed, examples] = link.tree_rule()->update(grads, slots, step);

    for (const size_t i : stage.parameters) {
      const Parameter& parameter = layout_.parameters[i];
      const Tensor* update = updates.find(parameter.path);
      if (update == nullptr) {
        fail("whole_tree: ", link.name, " gave no update for \"", parameter.path,
             "\"; return every path of grads");
      }
      updates_[i] = checked_update(link, *update, parameter);
    }
    if (slots.values.size() != count) {
      fail("whole_tree: ", link.name, "'s init made ", count, " slots, but update left ", slots.values.size(),
           "; give every slot a value in init, and keep them all");
    }
    for (size_t slot = first; slot < first + count; ++slot)
      values_.slots[slot] = checked_slot(slots.values.at(layout_.slots[slot].name), slot);
    if (link.tree_rule()->is_gate() &&
        (!proceed.defined() || type_of(proceed) != TensorType{{}, DType::bool_})) {
      fail("whole_tree: ", link.name, " must give `proceed` as one bool, of shape []");
    }
    if (examples.defined()) {
      if (type_of(examples) != TensorType{})
        fail("whole_tree: ", link.name, " must give `examples` as one f32, of shape []");
      examples_.set(stage.is_averaged, examples);
    }
    return proceed;
  }

  /// Runs the stages of `parameters` that come before the link `end`. At the end of the chain, each update
  /// becomes the new parameter.
  void run_per_tensor(std::vector<size_t> parameters, size_t end) {
    while (!parameters.empty()) parameters = run_first_stretches(parameters, end);
  }

  /// Returns the parameters that have more stages before `end`.
  std::vector<size_t> run_first_stretches(std::span<const size_t> parameters, size_t end) {
    const Parameter* parameter = nullptr;
    std::span<const Stage> stages;
    bool is_last = false;
    const auto body = [&](std::span<const Tensor> inputs) {
      return fused(*parameter, stages, is_last, inputs);
    };
    std::map<std::pair<std::vector<size_t>, bool>, Subroutine> by_links;
    std::map<int, std::vector<Tensor*>> by_owner;
    std::vector<size_t> unfinished;

    for (const size_t i : parameters) {
      parameter = &layout_.parameters[i];
      const auto first = parameter->stages.begin() + static_cast<ptrdiff_t>(stages_done_[i]);
      const std::span pending(first, std::ranges::lower_bound(parameter->stages, end, {}, &Stage::link));
      stages = first_stretch(pending);
      stages_done_[i] += stages.size();
      if (stages.size() < pending.size()) unfinished.push_back(i);
      is_last = end == links_.size() && stages.size() == pending.size();
      if (stages.empty() && !is_last) continue;

      const bool is_sharded = std::ranges::any_of(stages, &Stage::is_sharded);
      const DType sent_as = is_last ? parameter->type.dtype : widen_half(parameter->type.dtype);
      if (is_sharded) by_owner[parameter->owner].push_back(&updates_[i]);
      if (is_sharded && parameter->owner != layout_.ranks.rank()) {
        updates_[i] = zeros(parameter->type.shape, sent_as);
        continue;
      }

      std::vector<size_t> links(stages.size());
      std::ranges::transform(stages, links.begin(), &Stage::link);
      const std::span<Tensor> slots = slots_of(stages);
      std::vector<Tensor> inputs{updates_[i], values_.params[i]};
      inputs.insert(inputs.end(), slots.begin(), slots.end());
      const std::vector<Tensor> results = by_links.try_emplace({links, is_last}, body).first->second(inputs);
      updates_[i] = is_sharded ? cast(results[0], sent_as) : results[0];
      std::copy(results.begin() + 1, results.end(), slots.begin());
    }
    // Only now, so that no rank waits for another's results before it has worked out its own.
    for (const auto& [owner, updates] : by_owner) send_from(owner, updates, layout_.ranks, kSentBytes);
    return unfinished;
  }

  /// One parameter's slots lie together, in the order of its stages.
  std::span<Tensor> slots_of(std::span<const Stage> stages) {
    if (stages.empty()) return {};
    const size_t first = stages.front().slots.first;
    return std::span(values_.slots)
        .subspan(first, stages.back().slots.first + stages.back().slots.count - first);
  }

  /// From (update, parameter, slots...) to (update, slots...). It is traced for the first parameter of each
  /// type, which errors therefore name.
  std::vector<Tensor> fused(const Parameter& parameter, std::span<const Stage> stages, bool is_last,
                            std::span<const Tensor> inputs) const {
    const optim::Step step{widened(inputs[1]), values_.count};
    std::vector<Tensor> results(inputs.begin() + 1, inputs.end());
    Tensor& update = results[0] = widened(inputs[0]);
    for (const auto& [link, range, is_sharded] : stages) {
      const auto slots =
          std::span(results).subspan(1 + range.first - stages.front().slots.first, range.count);
      update =
          checked_update(links_[link], links_[link].tensor_rule()->update(update, slots, step), parameter);
      for (size_t i = 0; i < slots.size(); ++i) checked_slot(slots[i], range.first + i);
    }
    if (is_last) update = cast(step.param + update, parameter.type.dtype);
    return results;
  }

  static const Tensor& checked_update(const Link& link, const Tensor& update, const Parameter& parameter) {
    if (!update.defined())
      fail("Optimizer: ", link.name, " gave an undefined update for \"", parameter.path, '"');
    if (update.shape() != parameter.type.shape) {
      fail("Optimizer: ", link.name, " gave an update of shape ", update.shape(), " for \"", parameter.path,
           "\", which needs ", parameter.type.shape);
    }
    return update;
  }

  const Tensor& checked_slot(const Tensor& value, size_t slot) const {
    if (type_of(value) != type_of(values_.slots[slot])) {
      fail("Optimizer: a rule changed \"", layout_.slots[slot].path, "\" from ", type_of(values_.slots[slot]),
           " to ", type_of(value), "; a slot keeps the shape and dtype that init gave it");
    }
    return value;
  }

  std::span<const Link> links_;
  const OptimizerLayout& layout_;
  OptimizerValues values_;
  std::vector<Tensor> updates_;
  ExampleCount examples_;
  std::vector<size_t> stages_done_;  // for each parameter
};

}  // namespace

OptimizerValues run_chain(std::span<const Link> links, const OptimizerLayout& layout, OptimizerValues values,
                          std::vector<Tensor> grads, const Tensor& examples) {
  ChainRun run(links, layout, std::move(values), std::move(grads), examples);
  run.finish(layout.tree_stages);
  return run.values();
}

}  // namespace weft::detail
