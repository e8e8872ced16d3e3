#include <weft/core/ops/control.h>
#include <weft/graph/compiler/fuse.h>
#include <weft/graph/compiler/handed_on.h>
#include <weft/graph/compiler/kernel_ops.h>
#include <weft/graph/compiler/loop_builder.h>
#include <weft/graph/compiler/plan.h>
#include <weft/graph/compiler/stage_timer.h>

#include <algorithm>
#include <unordered_map>

// One pass in the graph's order. Elementwise nodes gather in open groups, and a group is emitted as a loop as
// soon as anything outside it needs one of its values. Until then nothing outside depends on it, so two open
// groups can always merge without making a cycle, and the order of emission is a valid schedule.
namespace weft::detail {
namespace {

constexpr size_t kMaxGroupNodes = 96;
constexpr size_t kMaxGroupLoads = 80;
static_assert(kMaxGroupLoads + kMaxGroupNodes + 1 <= kMaxKernelOperands);

using GroupId = int32_t;
constexpr GroupId kNoGroup = -1;

class Fuser {
 public:
  Fuser(const Graph& graph, const FuseOptions& options)
      : graph_(graph), options_(options), values_(graph.values.size()) {}

  Program run() {
    for (int32_t position = 0; const ValueId input : graph_.inputs) {
      const TensorType& type = graph_.values[input];
      values_[input].view =
          View::dense(program_.add_buffer({BufferInfo::Role::input, position++, type.bytes()}), type);
    }
    for (const Node& node : graph_.nodes) {
      for (const ValueId input : node.inputs) ++values_[input].uses_ahead;
    }
    for (const ValueId output : graph_.outputs) values_[output].is_output = true;

    for (const Node& node : graph_.nodes) visit(node);
    for (int32_t position = 0; const ValueId output : graph_.outputs) deliver(output, position++);
    return std::move(program_);
  }

 private:
  struct Value {
    View view;  // once it is in memory
    GroupId group = kNoGroup;
    int32_t uses_ahead = 0;
    bool is_output = false;
  };

  struct Group {
    std::vector<const Node*> nodes;
    size_t loads = 0;  // at most
  };

  /// One more store for a loop, besides those of the values that outlive it.
  struct Sink {
    ValueId value;
    View destination;
    std::optional<Reduction> reduction;
  };

  void visit(const Node& node) {
    switch (node.op->kind) {
      case OpKind::elementwise: join_group(node); break;
      case OpKind::reduction: reduce(node); break;
      case OpKind::view: take_view(node); break;
      case OpKind::copy: assemble(node); break;
      case OpKind::library:
      case OpKind::collective:
      case OpKind::effect: launch(node); break;
      case OpKind::control: launch_control_flow(node); break;
      case OpKind::composite:
        std::holds_alternative<CallAttrs>(node.attrs) ? splice_call(node) : launch(node);
        break;
    }
  }

  /// Uses `value` from memory.
  View consume(ValueId value) {
    if (values_[value].group != kNoGroup) emit(values_[value].group);
    --values_[value].uses_ahead;
    return values_[value].view;
  }

  View dense_copy(const View& view) {
    const View copy = program_.add_temporary(view.type());
    program_.add_copy(view, copy);
    return copy;
  }

  View place(ValueId value) { return values_[value].view = program_.add_temporary(graph_.values[value]); }

  // Loops ---------------------------------------------------------------------------------------------

  void join_group(const Node& node) {
    const Shape& shape = graph_.values[node.first_output].shape;
    GroupId target = kNoGroup;
    for (const ValueId input : node.inputs) {
      const GroupId source = values_[input].group;
      if (source == kNoGroup || source == target) continue;
      // A smaller operand is stored: computing it inside this loop would repeat the work.
      if (graph_.values[input].shape != shape || !has_room(target, source, node)) {
        emit(source);
      } else {
        target = merge(target, source);
      }
    }
    if (target == kNoGroup) {
      target = static_cast<GroupId>(groups_.size());
      groups_.emplace_back();
    }

    Group& group = groups_[target];
    group.nodes.push_back(&node);
    values_[node.first_output].group = target;
    for (const ValueId input : node.inputs) {
      group.loads += values_[input].group == target ? 0 : 1;
      --values_[input].uses_ahead;
    }
    // A group that nothing more will join would only keep its inputs alive.
    const auto is_awaited = [&](const Node* member) { return values_[member->first_output].uses_ahead > 0; };
    if (!options_.merge_loops || std::ranges::none_of(group.nodes | std::views::reverse, is_awaited))
      emit(target);
  }

  bool has_room(GroupId target, GroupId source, const Node& node) const {
    const Group none;
    const Group& a = target != kNoGroup ? groups_[target] : none;
    const Group& b = groups_[source];
    return a.nodes.size() + b.nodes.size() < kMaxGroupNodes &&
           a.loads + b.loads + node.inputs.size() <= kMaxGroupLoads;
  }

  GroupId merge(GroupId target, GroupId source) {
    if (target == kNoGroup) return source;
    const Group absorbed = std::move(groups_[source]);
    for (const Node* member : absorbed.nodes) {
      groups_[target].nodes.push_back(member);
      values_[member->first_output].group = target;
    }
    groups_[target].loads += absorbed.loads;
    return target;
  }

  void emit(GroupId id, const std::optional<Sink>& sink = {}) {
    const Group group = std::move(groups_[id]);
    emit_loop(graph_.values[group.nodes.front()->first_output].shape, group.nodes, sink);
  }

  void emit_loop(const Shape& shape, std::span<const Node* const> nodes, const std::optional<Sink>& sink) {
    LoopBuilder loop(graph_, shape);
    const auto require = [&](ValueId value) {
      if (!loop.has(value)) loop.load(value, values_[value].view);
    };
    for (const Node* node : nodes) {
      std::ranges::for_each(node->inputs, require);
      loop.compute(*node);
    }
    for (const Node* node : nodes) {
      Value& value = values_[node->first_output];
      value.group = kNoGroup;
      if (value.uses_ahead > 0 || value.is_output) loop.store(node->first_output, place(node->first_output));
    }
    if (sink) {
      require(sink->value);
      loop.store(sink->value, sink->destination);
    }

    if (shape.elements() > 0) {
      program_.steps.push_back(loop.finish(sink ? sink->reduction : std::nullopt));
    } else if (sink && sink->reduction && sink->destination.shape.elements() > 0) {
      program_.steps.push_back(fill_with_identity(*sink->reduction, sink->destination));
    }
  }

  /// Uses the sink's value, straight from its loop if that is still open.
  void drain(const Sink& sink) {
    Value& value = values_[sink.value];
    --value.uses_ahead;
    if (value.group != kNoGroup) {
      emit(value.group, sink);
    } else if (sink.reduction) {
      emit_loop(value.view.shape, {}, sink);
    } else {
      program_.add_copy(value.view, sink.destination);
    }
  }

  void reduce(const Node& node) {
    drain({node.inputs[0], place(node.first_output), reduction_of(node.op->id)});
  }

  // Movement ------------------------------------------------------------------------------------------

  void take_view(const Node& node) {
    const TensorType& type = graph_.values[node.first_output];
    View& result = values_[node.first_output].view;
    if (node.inputs.empty()) {
      result = View::dense(kCountingBuffer, type);
      return;
    }
    const View source = consume(node.inputs[0]);
    if (const auto* parts = std::get_if<PartsAttrs>(&node.attrs)) {
      int64_t start = 0;
      for (ValueId output = node.first_output; const int64_t size : parts->sizes) {
        values_[output++].view = source.part(parts->axis, std::exchange(start, start + size), size);
      }
    } else if (const auto* window = std::get_if<WindowAttrs>(&node.attrs)) {
      result = source.window(*window);
    } else if (const auto* order = std::get_if<AxesAttrs>(&node.attrs)) {
      result = source.transposed(order->axes);
    } else if (!node.op->keeps_layout) {
      result = source.broadcast(type.shape);
    } else if (const auto reshaped = source.reshaped(type.shape)) {
      result = *reshaped;
    } else {
      result = View::dense(dense_copy(source).buffer, type);
    }
  }

  void assemble(const Node& node) {
    const View whole = place(node.first_output);
    if (const auto* window = std::get_if<WindowAttrs>(&node.attrs)) {
      drain({node.inputs[0], whole});
      drain({node.inputs[1], whole.window(*window)});
      return;
    }
    const auto& [axis, sizes] = std::get<PartsAttrs>(node.attrs);
    int64_t start = 0;
    for (size_t i = 0; i < sizes.size(); start += sizes[i++])
      drain({node.inputs[i], whole.part(axis, start, sizes[i])});
  }

  // Kernels and calls ---------------------------------------------------------------------------------

  void launch(const Node& node) {
    Step step{.op = node.op, .attrs = node.attrs};
    for (const ValueId output : node.outputs()) step.outputs.push_back(place(output));
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      if (position == 0 && node.op->updates_first_input) {
        drain({node.inputs[0], step.inputs.emplace_back(step.outputs[0])});
        continue;
      }
      const View view = consume(node.inputs[position]);
      const bool is_usable =
          view.is_dense() || (view.buffer != kCountingBuffer && options_.accepts(*node.op, position, view));
      step.inputs.push_back(is_usable ? view : dense_copy(view));
    }
    if (const int64_t bytes = options_.workspace_bytes != nullptr ? options_.workspace_bytes(step) : 0)
      step.outputs.push_back(program_.add_temporary({{bytes}, DType::u8}));
    program_.steps.push_back(std::move(step));
  }

  /// Each subgraph gets a plan of its own, which may update a loop's carries, or what a branch hands on, in
  /// place.
  void launch_control_flow(const Node& node) {
    launch(node);
    Step& step = program_.steps.back();
    const std::vector<Subgraph> bodies = subgraphs_of(node.attrs);
    int64_t arena_bytes = 0;
    for (const Subgraph& body : bodies) {
      CompileOptions wanted{.optimize = options_.merge_loops};
      const auto carries = static_cast<int32_t>(&body == &bodies.back() ? carry_count(node.attrs) : 0);
      for (int32_t carry = 0; carry < carries; ++carry) wanted.donations.push_back({carry, carry});
      if (const auto* cond = std::get_if<CondAttrs>(&node.attrs)) wanted.donations = handed_on(*cond);
      step.bodies.push_back(std::make_shared<const Plan>(plan_memory(fuse(body.graph(), options_), wanted)));
      arena_bytes = std::max(arena_bytes, step.bodies.back()->arena_bytes);
    }
    step.outputs.push_back(program_.add_temporary({{arena_bytes}, DType::u8}));
  }

  /// Repeats the body's steps on this call's buffers. The kernels are shared, and the planner sees every
  /// access.
  void splice_call(const Node& node) {
    const Subgraph& subgraph = std::get<CallAttrs>(node.attrs).body;
    const auto [known, is_new] = bodies_.try_emplace(subgraph);
    if (is_new) known->second = fuse(subgraph.graph(), options_);
    const Program& body = known->second;

    std::vector<std::pair<BufferId, int64_t>>
        origins;  // the buffer and offset that each of the body's starts at
    origins.reserve(body.buffers.size());
    for (const BufferInfo& buffer : body.buffers) {
      if (buffer.role == BufferInfo::Role::input) {
        View view = consume(node.inputs[buffer.position]);
        if (!view.is_dense()) view = dense_copy(view);
        origins.emplace_back(view.buffer, view.offset);
      } else if (buffer.role == BufferInfo::Role::output) {
        origins.emplace_back(place(node.first_output + buffer.position).buffer, 0);
      } else {
        origins.emplace_back(program_.add_buffer(buffer), 0);
      }
    }
    const auto relocate = [&](View& view) {
      if (view.buffer == kCountingBuffer) return;
      view.offset += origins[view.buffer].second;
      view.buffer = origins[view.buffer].first;
    };
    for (const Step& original : body.steps) {
      Step& step = program_.steps.emplace_back(original);
      std::ranges::for_each(step.inputs, relocate);
      std::ranges::for_each(step.outputs, relocate);
    }
  }

  /// A temporary that is exactly the output becomes it; anything else is copied.
  void deliver(ValueId value, int32_t position) {
    const View view = consume(value);
    const BufferInfo output{BufferInfo::Role::output, position, view.type().bytes()};
    BufferInfo* holder = view.is_dense() ? &program_.buffers[view.buffer] : nullptr;
    if (holder != nullptr && holder->role == BufferInfo::Role::temporary && holder->bytes == output.bytes) {
      *holder = output;
    } else {
      program_.add_copy(view, View::dense(program_.add_buffer(output), view.type()));
    }
  }

  const Graph& graph_;
  const FuseOptions& options_;
  std::vector<Value> values_;
  std::vector<Group> groups_;
  std::unordered_map<Subgraph, Program, Subgraph::Hash> bodies_;
  Program program_;
};

}  // namespace

Program fuse(const Graph& graph, const FuseOptions& options) {
  const StageTimer timer(&StageSeconds::fuse);
  return Fuser(graph, options).run();
}

}  // namespace weft::detail
