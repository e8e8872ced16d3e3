#include <weft/core/ir/eager.h>
#include <weft/core/ir/trace.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace weft::detail {
namespace {

thread_local Trace* innermost = nullptr;
std::atomic<TraceId> last_id = 0;

/// Makes another trace the innermost for a while.
class TraceSwitch {
 public:
  explicit TraceSwitch(Trace* trace) : previous_(std::exchange(innermost, trace)) {}
  TraceSwitch(const TraceSwitch&) = delete;
  TraceSwitch& operator=(const TraceSwitch&) = delete;
  ~TraceSwitch() { innermost = previous_; }

 private:
  Trace* previous_;
};

}  // namespace

Trace::Trace(Kind kind, Rewriter rewriter)
    : kind_(kind), rewriter_(std::move(rewriter)), id_(++last_id), parent_(std::exchange(innermost, this)) {}

Trace::~Trace() { stop(); }

Trace* Trace::current() { return innermost; }

bool Trace::is_open(TraceId id) {
  const Trace* trace = innermost;
  while (trace != nullptr && trace->id_ != id) trace = trace->parent_;
  return trace != nullptr;
}

void Trace::require_in_scope(std::string_view op, const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (impl.buffer || is_open(impl.trace)) return;
  fail(op, ": this ", impl.type, " tensor escaped from the trace that made it, and has no elements; ",
       "return it from the function that was traced, or assign it to a variable");
}

Tensor Trace::add_input(const TensorType& type, Device device) {
  note_device(type, device);
  const ValueId value = graph_.add_value(type);
  graph_.inputs.push_back(value);
  return tensors_.emplace_back(TensorAccess::make({type, device, nullptr, id_, value}));
}

Tensors Trace::apply(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  if (is_left_to_parent(op, inputs)) {
    const TraceSwitch outside(parent_);
    return apply_op(op, inputs, attrs);
  }
  if (rewriter_) {
    if (auto rewritten = rewriter_(op, inputs, attrs)) return std::move(*rewritten);
  }
  return record(op, inputs, attrs);
}

bool Trace::is_left_to_parent(const OpDef& op, TensorSpan inputs) const {
  const auto is_foreign = [&](const Tensor& input) { return !find(input); };
  const auto is_foreign_scalar = [&](const Tensor& input) { return is_foreign(input) && input.rank() == 0; };
  if (kind_ == Kind::eager) return op.blocks_gradient || std::ranges::all_of(inputs, is_foreign);
  return kind_ == Kind::body && op.kind == OpKind::elementwise &&
         std::ranges::all_of(inputs, is_foreign_scalar);
}

Tensors Trace::record(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  const Device device = device_of(op.name, inputs);
  const TensorTypes types = infer_types(op, inputs, attrs);
  const Tensors computed = kind_ == Kind::eager ? run_eagerly(op, inputs, attrs) : Tensors();
  SmallVector<ValueId, 4> operands;
  for (const Tensor& input : inputs) operands.push_back(value_of(op.name, input));
  for (const TensorType& type : types) note_device(type, device);

  const ValueId first = graph_.add_node(op, span_of(operands), attrs, span_of(types)).first_output;
  Tensors outputs;
  for (size_t i = 0; i < types.size(); ++i) {
    auto buffer = computed.empty() ? nullptr : impl_of(computed[i]).buffer;
    const ValueId value = first + static_cast<ValueId>(i);
    outputs.push_back(
        tensors_.emplace_back(TensorAccess::make({types[i], device, std::move(buffer), id_, value})));
  }
  return outputs;
}

void Trace::stop() {
  if (std::exchange(open_, false)) innermost = parent_;
}

Closure Trace::finish(TensorSpan outputs) {
  for (const Tensor& output : outputs) graph_.outputs.push_back(value_of("jit", output));
  stop();
  Closure closure{.graph = std::move(graph_)};
  for (const ValueId capture : captures_) {
    closure.graph.inputs.push_back(capture);
    closure.captures.push_back(tensors_[capture]);
  }
  return closure;
}

std::optional<ValueId> Trace::find(const Tensor& tensor) const {
  const TensorImpl& impl = impl_of(tensor);
  return impl.trace == id_ ? std::optional(impl.value) : std::nullopt;
}

ValueId Trace::value_of(std::string_view op, const Tensor& tensor) {
  if (const auto own = find(tensor)) return *own;
  const TensorImpl& impl = impl_of(tensor);
  if (const auto known = captured_.find(&impl); known != captured_.end()) return known->second;

  require_in_scope(op, tensor);
  note_device(impl.type, impl.device);
  const ValueId value = graph_.add_value(impl.type);
  tensors_.push_back(tensor);
  captures_.push_back(value);
  captured_.emplace(&impl, value);
  return value;
}

void Trace::note_device(const TensorType& type, Device device) {
  if (kind_ == Kind::eager) return;
  if (device_ && *device_ != device) {
    fail("jit: a compiled function runs on one device, but this one uses ", type, " on ", device,
         " beside tensors on ", *device_, "; move it with to(tensor, device) before the call");
  }
  device_ = device;
}

}  // namespace weft::detail
