#include <weft/core/ir/trace.h>
#include <weft/graph/transforms/nan_check.h>
#include <weft/graph/transforms/staging.h>
#include <weft/graph/transforms/supervise.h>
#include <weft/graph/transforms/traced_body.h>

#include <unordered_map>

namespace weft::detail {
namespace {

/// The function gets copies of its arguments, with cells of their own. So any other cell that it touches is a
/// capture, even one that is also an argument, and a trace that fails leaves nothing to undo.
class Staging final : public Stager, private CellScope {
 public:
  explicit Staging(const SignatureReader& arguments) : arguments_(arguments) {}

  Tensor tensor(const Tensor& original) override {
    return original.defined() ? add_input(original).initial : original;
  }

  ModeFlag mode(const ModeFlag& original) override {
    const ModeCell& cell = *ModeAccess::cell(original);
    const int32_t position = arguments_.position_of(cell).value();
    if (position == std::ssize(argument_modes_))
      argument_modes_.push_back(ModeAccess::cell(ModeFlag(cell.mode)));
    return ModeAccess::share(argument_modes_[position]);
  }

  void run(std::span<const TreeRef> stand_ins, FunctionRef<TracedResult()> function) override {
    // Tensors that the function makes from nothing belong with its arguments.
    const DeviceScope scope(trace_.device());
    supervise("jit", stand_ins, [&] { bindings_.result = function(); });
    outputs_ = TreeValues(bindings_.result.tree).tensors;
    for (const Tensor& result : outputs_) bindings_.result_types.push_back(type_of(result));
    collect_writes();
  }

  StagedFunction finish() {
    Closure closure = trace_.finish(outputs_);
    bindings_.device = trace_.device();
    bindings_.constants = std::move(closure.captures);
    return {std::move(closure.graph), std::move(bindings_)};
  }

 private:
  struct Input {
    Tensor initial;
    VariableCellPtr stand_in;  // null for a plain tensor
  };

  Input& add_input(const Tensor& original) {
    Trace::require_in_scope("jit", original);
    return inputs_.emplace_back(Input{trace_.add_input(type_of(original), original.device())});
  }

  const VariableCellPtr& add_variable(const VariableCell& original) {
    Input& input = add_input(original.checked_value());
    return input.stand_in = VariableAccess::cell(VariableAccess::make(input.initial));
  }

  Tie first_copy(const Variable& original) override {
    return VariableAccess::tie(add_variable(*VariableAccess::cell(original)));
  }

  /// The cell that takes the place of `cell` in this trace.
  const VariableCellPtr& local(const VariableCellPtr& cell) {
    if (cell->birthplace == staging()) return cell;
    VariableCellPtr& stand_in = captured_variables_[cell];
    if (!stand_in) {
      const auto argument = arguments_.input_of(*cell);
      stand_in = argument ? inputs_[*argument].stand_in : add_variable(*cell);
      bindings_.variables.push_back({{cell, cell->generation}, type_of(cell->value), argument});
    }
    return stand_in;
  }

  Mode& local(const ModeCellPtr& cell) {
    if (cell->birthplace == staging()) return cell->mode;
    const auto [known, is_new] = captured_modes_.try_emplace(cell, bindings_.modes.size());
    const auto argument = arguments_.position_of(*cell);
    if (is_new) bindings_.modes.push_back({{cell, cell->generation}, cell->mode, cell->mode, argument});
    return argument ? argument_modes_[*argument]->mode : bindings_.modes[known->second].after;
  }

  Tensor read(const VariableCellPtr& cell) override { return local(cell)->value; }
  void write(const VariableCellPtr& cell, Tensor value) override { local(cell)->value = std::move(value); }
  Mode read_mode(const ModeCellPtr& cell) override { return local(cell); }
  void write_mode(const ModeCellPtr& cell, Mode mode) override { local(cell) = mode; }
  TraceId staging() const override { return trace_.id(); }

  void collect_writes() {
    for (const auto& [cell, stand_in] : captured_variables_) {
      if (cell.use_count() == 1) {
        fail("jit: the function replaced or destroyed a captured ", type_of(cell->value),
             " variable; inside a transform only the values of variables may change, through assign");
      }
    }
    for (size_t position = 0; position < inputs_.size(); ++position) {
      const auto& [initial, stand_in] = inputs_[position];
      if (!stand_in || !was_assigned("jit", initial, stand_in->value)) continue;
      bindings_.donations.push_back({static_cast<int32_t>(position), static_cast<int32_t>(outputs_.size())});
      outputs_.push_back(stand_in->value);
    }
    for (size_t position = 0; position < argument_modes_.size(); ++position) {
      const Mode mode = argument_modes_[position]->mode;
      if (mode != arguments_.modes()[position]->mode) bindings_.mode_changes.emplace_back(position, mode);
    }
  }

  const SignatureReader& arguments_;
  Trace trace_{Trace::Kind::staged};
  std::vector<Input> inputs_;
  std::vector<ModeCellPtr> argument_modes_;
  std::unordered_map<VariableCellPtr, VariableCellPtr> captured_variables_;
  std::unordered_map<ModeCellPtr, size_t> captured_modes_;
  std::vector<Tensor> outputs_;
  Bindings bindings_;
};

}  // namespace

StagedFunction stage(const JitCall& call, const SignatureReader& arguments, const JitOptions& options) {
  std::optional<NanCheck> nan_check;
  if (options.check_nans) nan_check.emplace();
  Staging staging(arguments);
  call.trace(staging);
  return staging.finish();
}

}  // namespace weft::detail
