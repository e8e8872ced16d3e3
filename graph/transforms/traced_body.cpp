#include <weft/core/ir/trace.h>
#include <weft/core/ops/random.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/transforms/supervise.h>
#include <weft/graph/transforms/traced_body.h>

#include <unordered_map>
#include <unordered_set>

namespace weft::detail {
namespace {

/// Every variable that the function touches gets a stand-in that starts as an input of the graph, because in
/// a loop it has another value on each turn.
class BodyTracer final : public BodyStager, private CellScope {
 public:
  explicit BodyTracer(const BodyOptions& options)
      : options_(options), trace_(options.may_not_run ? Trace::Kind::staged : Trace::Kind::body) {}

  void begin_argument(size_t position) override { argument_ = position; }

  Tensor tensor(const Tensor& original) override {
    const Input* input = original.defined() ? add_argument(original, nullptr) : nullptr;
    return input != nullptr ? input->initial : original;
  }

  void run(std::span<const TreeRef> stand_ins, FunctionRef<BodyResult()> function) override {
    const DeviceScope scope(trace_.device());
    if (options_.has_lanes) {
      lane_ = inputs_.emplace_back(Input{trace_.add_input({{}, DType::i32}, trace_.device())}).initial;
      arguments_.emplace_back();
    }
    supervise(options_.transform, stand_ins, [&] { result_ = function(); });
    outputs_ = TreeValues(result_.whole.tree).tensors;
  }

  TracedBody finish() {
    std::vector<size_t> assigned;
    for (size_t position = 0; position < inputs_.size(); ++position) {
      const auto& [initial, stand_in] = inputs_[position];
      if (!stand_in || !was_assigned(options_.transform, initial, stand_in->value)) continue;
      assigned.push_back(position);
      outputs_.push_back(stand_in->value);
    }
    auto [graph, captures] = trace_.finish(outputs_);
    return {Subgraph(std::move(graph)), trace_.device(),     std::move(arguments_), std::move(variables_),
            std::move(captures),        std::move(assigned), std::move(counters_),  std::move(result_)};
  }

 private:
  struct Input {
    Tensor initial;
    VariableCellPtr stand_in;  // null for a plain tensor
  };

  Input& add_input(const TensorType& type, Device device, bool is_variable) {
    Input& input = inputs_.emplace_back(Input{trace_.add_input(type, device)});
    if (is_variable) input.stand_in = VariableAccess::cell(VariableAccess::make(input.initial));
    return input;
  }

  /// Null if the function gets the leaf itself.
  const Input* add_argument(const Tensor& value, const VariableCellPtr& cell) {
    const auto type = options_.stand_in_type ? options_.stand_in_type(argument_, value) : type_of(value);
    if (!type) return nullptr;
    arguments_.push_back({argument_, value, cell});
    return &add_input(*type, value.device(), cell != nullptr);
  }

  Tie first_copy(const Variable& original) override {
    const VariableCellPtr& cell = VariableAccess::cell(original);
    const Input* input = add_argument(CellScope::read(cell), cell);
    if (input != nullptr) originals_[input->stand_in.get()] = cell;
    return VariableAccess::tie(input != nullptr ? input->stand_in : cell);
  }

  VariableCell& local(const VariableCellPtr& cell) {
    if (cell->birthplace == staging()) return *cell;
    VariableCellPtr& stand_in = stand_ins_[cell.get()];
    if (!stand_in) {
      const Tensor outer = CellScope::read(variables_.emplace_back(cell));
      stand_in = add_input(type_of(outer), outer.device(), true).stand_in;
    }
    return *stand_in;
  }

  Tensor read(const VariableCellPtr& cell) override { return local(cell).value; }
  void write(const VariableCellPtr& cell, Tensor value) override { local(cell).value = std::move(value); }
  Mode read_mode(const ModeCellPtr& cell) override {
    return cell->birthplace == staging() ? cell->mode : CellScope::read_mode(cell);
  }
  void write_mode(const ModeCellPtr& cell, Mode mode) override {
    if (cell->birthplace == staging()) {
      cell->mode = mode;
    } else {
      CellScope::write_mode(cell, mode);
    }
  }
  TraceId staging() const override { return trace_.id(); }

  Tensor vary_key(const VariableCellPtr& counter, const Tensor& key) override {
    if (counter->birthplace == staging()) {
      const auto original = originals_.find(counter.get());
      return original != originals_.end() ? CellScope::vary_key(original->second, key) : key;
    }
    Tensor outer = CellScope::vary_key(counter, key);
    if (!options_.has_lanes) return outer;
    counters_.push_back(counter);
    return random::fold_in(outer, lane_);
  }

  const BodyOptions& options_;
  Trace trace_;
  size_t argument_ = 0;
  Tensor lane_;
  std::vector<Input> inputs_;
  std::vector<TracedBody::Source> arguments_;
  std::vector<VariableCellPtr> variables_;
  std::vector<VariableCellPtr> counters_;
  std::unordered_map<const VariableCell*, VariableCellPtr> stand_ins_;  // of captured variables
  std::unordered_map<const VariableCell*, VariableCellPtr> originals_;  // of the arguments' stand-ins
  BodyResult result_;
  std::vector<Tensor> outputs_;
};

}  // namespace

Tie LeafReplacer::first_copy(const Variable& /*original*/) { return VariableAccess::make(next()); }

TreeValues::TreeValues(TreeRef tree) {
  struct Collector final : Visitor {
    explicit Collector(TreeValues& target) : values(target) {}

    void tensor(const Tensor& tensor, const Path& /*path*/) override {
      if (!tensor.defined()) return;
      values.tensors.push_back(tensor);
      values.cells.emplace_back();
    }
    void variable(const Variable& variable, const Path& /*path*/) override {
      if (!seen.insert(VariableAccess::cell(variable).get()).second) return;
      values.tensors.push_back(variable.value());
      values.cells.push_back(VariableAccess::cell(variable));
    }
    void mode(const ModeFlag& flag, const Path& /*path*/) override { values.modes.push_back(flag.get()); }

    TreeValues& values;
    std::unordered_set<const VariableCell*> seen;
  } collector(*this);
  tree.walk(collector);
}

Tensors TracedBody::inputs_for(TensorSpan argument_values) const {
  Tensors inputs = joined({argument_values});
  for (const VariableCellPtr& cell : variables) inputs.push_back(CellScope::current().read(cell));
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return inputs;
}

std::vector<VariableCellPtr> TracedBody::assigned_variables() const {
  std::vector<VariableCellPtr> cells;
  for (const size_t input : assigned) {
    if (input >= arguments.size()) cells.push_back(variables[input - arguments.size()]);
  }
  return cells;
}

void TracedBody::require_no_assigned_alias(std::string_view transform,
                                           std::span<const VariableCellPtr> cells) const {
  if (assigned.empty()) return;
  const std::unordered_set<VariableCellPtr> passed(cells.begin(), cells.end());
  const std::unordered_set<VariableCellPtr> captured(variables.begin(), variables.end());
  for (const size_t input : assigned) {
    const VariableCellPtr& cell =
        input < arguments.size() ? cells[input] : variables[input - arguments.size()];
    if (!passed.contains(cell) || !captured.contains(cell)) continue;
    fail(transform, ": the function assigns to a ", type_of(cell->value),
         " variable that is both captured and part of an argument; reach it in only one way");
  }
}

Tensors TracedBody::assign_from(Tensors outputs, std::span<const VariableCellPtr> cells) const {
  for (size_t output = result_count(); const size_t input : assigned) {
    CellScope::current().write(input < arguments.size() ? cells[input] : variables[input - arguments.size()],
                               outputs[output++]);
  }
  outputs.resize(result_count());
  return outputs;
}

Tensors TracedBody::run(TensorSpan argument_values) const {
  return assign_from(evaluate(graph.graph(), span_of(inputs_for(argument_values))));
}

Outcome TracedBody::outcome(TensorSpan leaves) const {
  return {result.whole, {leaves.begin(), leaves.end()}};
}

TracedBody trace_body(Body body, const BodyOptions& options) {
  BodyTracer tracer(options);
  body(tracer);
  return tracer.finish();
}

bool was_assigned(std::string_view transform, const Tensor& initial, const Tensor& current) {
  if (type_of(current) != type_of(initial)) {
    fail(transform, ": a ", type_of(initial), " variable was assigned ", type_of(current),
         "; inside a transform a variable keeps its shape and dtype");
  }
  return &impl_of(current) != &impl_of(initial);
}

void require_plain(std::string_view transform, std::string_view role, TreeRef tree) {
  for (const Leaf& leaf : leaves_of(tree)) {
    if (leaf.field != nullptr) continue;
    fail(transform, ": ", role, " holds the variable \"", leaf.path(),
         "\", but may hold only tensors; capture the module in the function instead, where it can be "
         "assigned to");
  }
}

std::optional<std::string> difference_between(TreeRef expected, TreeRef actual) {
  SignatureReader reader(SignatureReader::Purpose::key);
  reader.read(std::span(&expected, 1));
  const auto difference = reader.compare(std::span(&actual, 1), reader.signature());
  if (!difference) return std::nullopt;
  return difference->path.empty() ? difference->change
                                  : concat("at \"", difference->path, "\", ", difference->change);
}

}  // namespace weft::detail
