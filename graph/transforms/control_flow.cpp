#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/nan_check.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/traced_body.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

// The variables that a body assigns travel through its op as extra carries or results, after the user's own.
namespace weft::detail {
namespace {

using Cells = std::span<const VariableCellPtr>;

Tensors read_all(Cells cells) {
  Tensors values;
  for (const VariableCellPtr& cell : cells) values.push_back(CellScope::current().read(cell));
  return values;
}

/// Assigns the tensors from `first` on to `cells`, and returns the others.
Tensors assign_all(Cells cells, Tensors tensors, size_t first) {
  for (size_t i = 0; i < cells.size(); ++i) CellScope::current().write(cells[i], tensors[first + i]);
  const auto start = tensors.begin() + static_cast<ptrdiff_t>(first);
  tensors.erase(start, start + std::ssize(cells));
  return tensors;
}

/// While it lives, some variables have other values, and assigning to them changes only those.
class Overlay final : public CellScope {
 public:
  Overlay(Cells cells, TensorSpan values) : values_(joined({values})) {
    for (size_t i = 0; i < cells.size(); ++i) positions_[cells[i].get()] = i;
  }

  TensorSpan values() const { return span_of(values_); }

  Tensor read(const VariableCellPtr& cell) override {
    const auto found = positions_.find(cell.get());
    return found != positions_.end() ? values_[found->second] : CellScope::read(cell);
  }
  void write(const VariableCellPtr& cell, Tensor value) override {
    values_[positions_.at(cell.get())] = std::move(value);
  }

 private:
  Tensors values_;
  std::unordered_map<const VariableCell*, size_t> positions_;
};

void require_predicate(std::string_view transform, std::string_view role, const Tensor& predicate) {
  if (type_of(predicate) != TensorType{{}, DType::bool_}) {
    fail(transform, ": ", role, " is ", type_of(predicate),
         ", but must be one bool, of shape []; reduce it with any or all, or choose elementwise with where");
  }
}

TracedBody trace_loop_body(TreeRef init, Body body, const BodyOptions& options) {
  require_plain(options.transform, "the carry", init);
  TracedBody traced = trace_body(body, options);
  if (const auto difference = difference_between(init, traced.result.carry)) {
    fail(options.transform, ": the body changed the carry: ", *difference,
         "; it must return the shapes, dtypes and plain fields that it was given");
  }
  return traced;
}

int64_t scan_length(TreeRef sequences, const ScanOptions& options) {
  require_plain("scan", "what is scanned", sequences);
  std::optional<int64_t> length = options.length;
  for (const Tensor& sequence : tensors_of(sequences)) {
    if (sequence.rank() == 0) fail("scan: cannot scan a tensor of shape []; capture it in the body instead");
    if (length && sequence.shape(0) != *length) {
      fail("scan: got a tensor of shape ", sequence.shape(), " for a scan of ", *length,
           " turns; all first axes must be equal");
    }
    length = sequence.shape(0);
  }
  if (!length || *length < 0)
    fail("scan: there is no tensor to scan; give the number of turns, 0 or more, as .length");
  return *length;
}

/// The same loop as a scan of `max_steps` turns, which do nothing once the condition has failed.
Tensors apply_bounded_while(TensorSpan carries, int64_t max_steps, Device device, GraphFunction condition,
                            GraphFunction body) {
  if (max_steps < 0) fail("while_loop: max_steps is ", max_steps, ", but must be 0 or more");
  return apply_scan(carries, {}, max_steps, false, device, [&](TensorSpan state) {
    return apply_cond(condition(state).front(), [&] { return body(state); }, [&] { return joined({state}); });
  });
}

}  // namespace

Outcome run_cond(const Tensor& predicate, Body if_true, Body if_false) {
  require_predicate("cond", "the predicate", predicate);
  const DeviceScope scope(predicate.device());
  const TracedBody yes = trace_body(if_true, {.transform = "cond", .may_not_run = true});
  const TracedBody no = trace_body(if_false, {.transform = "cond", .may_not_run = true});
  if (const auto difference = difference_between(yes.result.whole.tree, no.result.whole.tree)) {
    fail("cond: the branches disagree: from the true one to the false one, ", *difference,
         "; both must return the same shapes, dtypes and plain fields");
  }

  std::vector<VariableCellPtr> cells = yes.assigned_variables();
  const std::unordered_set<VariableCellPtr> listed(cells.begin(), cells.end());
  std::ranges::copy_if(no.assigned_variables(), std::back_inserter(cells),
                       [&](const auto& cell) { return !listed.contains(cell); });
  const auto run = [&](const TracedBody& branch) {
    const Overlay overlay(cells, span_of(read_all(cells)));
    const Tensors results = branch.run({});
    return joined({span_of(results), overlay.values()});
  };
  const Tensors outputs = apply_cond(predicate, [&] { return run(yes); }, [&] { return run(no); });
  return yes.outcome(span_of(assign_all(cells, outputs, yes.result_count())));
}

Outcome run_while(TreeRef init, Body condition, Body body, const WhileOptions& options) {
  const TracedBody turn = trace_loop_body(init, body, {.transform = "while_loop", .may_not_run = true});
  const TracedBody test = trace_body(condition, {"while_loop"});
  require_predicate("while_loop", "the condition", tensors_of(test.result.whole.tree).at(0));
  if (!test.assigned.empty()) {
    fail(
        "while_loop: the condition assigned to a variable or drew a random key; do that in the body, and "
        "carry the result");
  }

  const std::vector<VariableCellPtr> cells = turn.assigned_variables();
  const size_t count = turn.result_count();
  const auto goes_on = [&](TensorSpan state) {
    const Overlay overlay(cells, state.subspan(count));
    return test.run(state.first(count));
  };
  const auto next = [&](TensorSpan state) {
    const Overlay overlay(cells, state.subspan(count));
    const Tensors carries = turn.run(state.first(count));
    return joined({span_of(carries), overlay.values()});
  };
  const Tensors first = joined({tensors_of(init), span_of(read_all(cells))});
  const Tensors last =
      options.max_steps ? apply_bounded_while(span_of(first), *options.max_steps, turn.device, goes_on, next)
                        : apply_while(span_of(first), turn.device, goes_on, next);
  return turn.outcome(span_of(assign_all(cells, last, count)));
}

Outcome run_scan(TreeRef init, TreeRef sequences, Body body, const ScanOptions& options) {
  const int64_t length = scan_length(sequences, options);
  const auto per_turn = [](size_t argument, const Tensor& leaf) {
    return TensorType{leaf.shape().slice(argument == 0 ? 0 : 1), leaf.dtype()};
  };
  const TracedBody turn = trace_loop_body(
      init, body, {.transform = "scan", .stand_in_type = per_turn, .may_not_run = length == 0});

  const std::vector<VariableCellPtr> cells = turn.assigned_variables();
  const std::vector<Tensor> carries = tensors_of(init);
  const size_t count = carries.size();
  const auto next = [&](TensorSpan inputs) {
    const Overlay overlay(cells, inputs.subspan(count, cells.size()));
    const Tensors results =
        turn.run(span_of(joined({inputs.first(count), inputs.subspan(count + cells.size())})));
    return joined({span_of(results).first(count), overlay.values(), span_of(results).subspan(count)});
  };
  const Tensors first = joined({carries, span_of(read_all(cells))});
  const Tensors outputs =
      apply_scan(span_of(first), tensors_of(sequences), length, options.reverse, turn.device, next);
  return turn.outcome(span_of(assign_all(cells, outputs, count)));
}

// Each element is one call of the same subgraph, on its own tensors. The compiler fuses that once.
Outcome run_scan_over(TreeRef init, std::span<const TreeRef> elements, Body body,
                      const ScanOptions& options) {
  if (elements.empty())
    fail("scan: the vector is empty, so the shapes to stack are unknown; pass at least one element");
  if (options.length && *options.length != std::ssize(elements)) {
    fail("scan: length is ", *options.length, ", but the vector has ", elements.size(),
         " elements; leave it unset");
  }
  const std::vector<Mode> modes = TreeValues(elements[0]).modes;
  for (size_t i = 1; i < elements.size(); ++i) {
    auto difference = difference_between(elements[0], elements[i]);
    if (!difference && TreeValues(elements[i]).modes != modes) difference = "the mode changed";
    if (!difference) continue;
    fail("scan: element ", i, " is unlike element 0: ", *difference,
         "; scan only elements that differ in nothing but their values");
  }
  const TracedBody turn = trace_loop_body(init, body, {"scan"});

  std::vector<Tensor> carries = tensors_of(init);
  std::vector<std::vector<Tensor>> stacks(turn.result_count() - carries.size(),
                                          std::vector<Tensor>(elements.size()));
  for (size_t step = 0; step < elements.size(); ++step) {
    const size_t index = options.reverse ? elements.size() - 1 - step : step;
    TreeValues element(elements[index]);
    element.cells.insert(element.cells.begin(), carries.size(), nullptr);
    turn.require_no_assigned_alias("scan", element.cells);
    const CallAttrs call{locate_nan_checks(turn.graph, index)};
    const Tensors inputs = turn.inputs_for(span_of(joined({carries, element.tensors})));
    const Tensors results =
        turn.assign_from(apply_op(def_of(Op::call), span_of(inputs), call), element.cells);
    std::copy_n(results.begin(), carries.size(), carries.begin());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i][index] = results[carries.size() + i];
  }
  for (const std::vector<Tensor>& entries : stacks) carries.push_back(stack(entries));
  return turn.outcome(carries);
}

Outcome run_remat(Body body) {
  const TracedBody traced = trace_body(body, {"remat"});
  const CallAttrs attrs{.body = traced.graph, .recompute = true};
  return traced.outcome(
      span_of(traced.assign_from(apply_op(def_of(Op::call), span_of(traced.inputs_for({})), attrs))));
}

}  // namespace weft::detail
