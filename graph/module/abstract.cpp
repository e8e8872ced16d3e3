#include <weft/core/ir/trace.h>
#include <weft/graph/module/abstract.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/module/deferred.h>

#include <unordered_map>

namespace weft::detail {
namespace {

/// Keeps to itself what a trace assigns to the variables that were there before it.
class Sandbox final : public CellScope {
 public:
  explicit Sandbox(TraceId trace) : trace_(trace) {}

  Tensor read(const VariableCellPtr& cell) override {
    const auto found = assigned_.find(cell);
    return found != assigned_.end() ? found->second : CellScope::read(cell);
  }
  void write(const VariableCellPtr& cell, Tensor value) override {
    (cell->birthplace == trace_ ? cell->value : assigned_[cell]) = std::move(value);
  }
  TraceId staging() const override { return trace_; }

 private:
  TraceId trace_;
  std::unordered_map<VariableCellPtr, Tensor> assigned_;
};

}  // namespace

void build_abstract(FunctionRef<TreeRef()> make) {
  if (Trace::current() != nullptr)
    fail("abstract: it was called inside a transform or another abstract; call it outside");
  Trace trace(Trace::Kind::staged);
  Sandbox sandbox(trace.id());
  std::vector<Leaf> leaves = leaves_of(make());
  std::erase_if(leaves, [&](const Leaf& leaf) { return !trace.find(leaf.stored()); });

  std::vector<Tensor> values;
  values.reserve(leaves.size());
  for (const Leaf& leaf : leaves) values.push_back(leaf.stored());
  const auto recipe = std::make_shared<const Closure>(trace.finish(values));
  for (size_t i = 0; i < leaves.size(); ++i) {
    // The model is new, and nothing else can see it yet.
    const_cast<Tensor&>(leaves[i].stored()) = defer(recipe, i, trace.device(), leaves[i].path());
  }
}

}  // namespace weft::detail
