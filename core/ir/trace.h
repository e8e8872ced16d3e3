#pragma once

#include <weft/core/ir/graph.h>

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

namespace weft::detail {

/// Records the ops that this thread applies, from its construction until `stop`. Traces nest.
///
/// A tensor from outside is captured: it becomes an input of the graph, and is held by reference.
class Trace {
 public:
  enum class Kind : uint8_t {
    /// Ops run at once, and those that a gradient could flow through are also recorded, with their values.
    eager,
    /// Ops are only recorded.
    staged,
    /// As `staged`, for a graph that will run many times: arithmetic on captured scalars is left to the
    /// enclosing trace, where it runs once.
    body,
  };

  /// May apply other ops in place of the one that it is shown.
  using Rewriter = std::function<std::optional<Tensors>(const OpDef&, TensorSpan, const Attrs&)>;

  explicit Trace(Kind kind, Rewriter rewriter = {});
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// This thread's innermost trace, or null.
  static Trace* current();
  static bool is_open(TraceId id);
  /// Throws in the name of `op` if `tensor` has no elements and its trace is no longer open.
  static void require_in_scope(std::string_view op, const Tensor& tensor);

  Tensor add_input(const TensorType& type, Device device);
  Tensors apply(const OpDef& op, TensorSpan inputs, const Attrs& attrs);
  /// `apply` with no rewriting, hoisting or skipping: the node is added whatever it is.
  Tensors record(const OpDef& op, TensorSpan inputs, const Attrs& attrs);

  /// Lets the enclosing trace, if any, take the ops that follow. What was recorded stays readable.
  void stop();
  /// Stops. The graph's inputs are those of `add_input`, followed by the captures.
  Closure finish(TensorSpan outputs);

  TraceId id() const { return id_; }
  const Graph& graph() const { return graph_; }
  /// The one device of a staged trace's values; the default device while it has none.
  Device device() const { return device_.value_or(default_device()); }
  /// The value that this trace made `tensor` as, if it did.
  std::optional<ValueId> find(const Tensor& tensor) const;
  const Tensor& tensor(ValueId value) const { return tensors_[value]; }
  /// Lets go of a value's elements.
  void release(ValueId value) { tensors_[value] = {}; }

 private:
  ValueId value_of(std::string_view op, const Tensor& tensor);
  void note_device(const TensorType& type, Device device);
  bool is_left_to_parent(const OpDef& op, TensorSpan inputs) const;

  Kind kind_;
  Rewriter rewriter_;
  TraceId id_;
  Trace* parent_;
  bool open_ = true;
  std::optional<Device> device_;
  Graph graph_;
  std::vector<Tensor> tensors_;  // one per value of the graph
  std::vector<ValueId> captures_;
  std::unordered_map<const TensorImpl*, ValueId> captured_;
};

}  // namespace weft::detail
