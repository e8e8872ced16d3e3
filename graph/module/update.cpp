#include <weft/core/ir/trace.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/module/deferred.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/module/update.h>

#include <ranges>
#include <unordered_set>

namespace weft {
namespace detail {
namespace {

/// What `state` holds for `leaf` under any of its paths, once checked; null if nothing. Notes the entries it
/// uses.
const Tensor* value_for(std::string_view op, const Leaf& leaf, const State& state,
                        std::unordered_set<const Tensor*>& used) {
  const Tensor* chosen = nullptr;
  std::string_view chosen_path;
  for (const Leaf::Site& site : leaf.sites) {
    const Tensor* value = state.find(site.path);
    if (value == nullptr) continue;
    used.insert(value);
    Trace::require_in_scope(op, *value);
    const TensorType& expected = type_of(leaf.stored());
    if (type_of(*value) != expected) {
      fail(op, ": \"", site.path, "\" is ", type_of(*value), " in the state, but the model needs ", expected);
    }
    if (chosen != nullptr && !have_same_bytes(*chosen, *value)) {
      fail(op, ": \"", chosen_path, "\" and \"", site.path,
           "\" are tied in the model, but the state has different ",
           "values for them; keep one of the two, or untie them");
    }
    chosen = value;
    chosen_path = site.path;
  }
  return chosen;
}

void require_match(std::string_view op, const LoadReport& report, const std::vector<std::string>& unfilled,
                   const LoadOptions& options) {
  if (!report.unused.empty() && !options.allow_unused) {
    fail(op, ": the model has no ", list_paths(report.unused),
         "; its paths that the state does not set are: ", list_paths(unfilled),
         op == "load" ? ". Set allow_unused to pass over extra entries" : "");
  }
  if (!report.missing.empty() && !options.allow_missing) {
    fail(op, ": the state lacks ", list_paths(report.missing),
         op == "load" ? "; set allow_missing to leave them as they are"
                      : "; pass every state that split returned");
  }
}

std::vector<ModeCellPtr> mode_cells_of(TreeRef tree) {
  struct Collector final : Visitor {
    std::vector<ModeCellPtr> cells;
    void mode(const ModeFlag& flag, const Path& /*path*/) override {
      cells.push_back(ModeAccess::cell(flag));
    }
  } collector;
  tree.walk(collector);
  return std::move(collector.cells);
}

}  // namespace

LoadReport load_into(std::string_view op, TreeRef tree, const State& state, const LoadOptions& options) {
  const std::vector<Leaf> leaves = leaves_of(tree);
  std::vector<std::pair<const Leaf*, Tensor>> changes;
  std::unordered_set<const Tensor*> used;
  std::vector<std::string> unfilled;
  std::vector<const Leaf*> deferred;
  LoadReport report;
  for (const Leaf& leaf : leaves) {
    if (const Tensor* value = value_for(op, leaf, state, used)) {
      changes.emplace_back(&leaf, *value);
      continue;
    }
    if (op == "load" && is_deferred(leaf.stored())) deferred.push_back(&leaf);
    for (const Leaf::Site& site : leaf.sites) {
      unfilled.push_back(site.path);
      if (leaf.is_chosen_by(options.required)) report.missing.push_back(site.path);
    }
  }
  for (const auto& [path, value] : state) {
    if (!used.contains(&value)) report.unused.push_back(path);
  }
  require_match(op, report, unfilled, options);

  for (size_t i = 0; Tensor& value : compute_deferred(deferred))
    changes.emplace_back(deferred[i++], std::move(value));
  for (auto& [leaf, value] : changes) {
    // A skeleton's leaves are placeholders, and a merged model lies wherever its states do.
    const bool is_placeholder = !impl_of(leaf->stored()).buffer && impl_of(leaf->stored()).trace == 0;
    if (!is_placeholder) value = to(value, leaf->stored().device());
  }
  for (auto& [leaf, value] : changes) {
    if (leaf->field != nullptr) {
      *const_cast<Tensor*>(leaf->field) = std::move(value);  // the public functions take no const model
    } else {
      leaf->variable()->assign(std::move(value));
    }
  }
  return report;
}

void set_mode_of(TreeRef tree, Mode mode) {
  for (const ModeCellPtr& cell : mode_cells_of(tree)) CellScope::current().write_mode(cell, mode);
}

}  // namespace detail

void ScopedMode::enter(detail::TreeRef tree, Mode mode) {
  detail::CellScope& scope = detail::CellScope::current();
  for (const detail::ModeCellPtr& cell : detail::mode_cells_of(tree)) {
    previous_.emplace_back(cell, scope.read_mode(cell));
    scope.write_mode(cell, mode);
  }
}

ScopedMode::~ScopedMode() {
  // Backwards, because a flag that was reached twice had its own mode only the first time.
  for (const auto& [cell, mode] : previous_ | std::views::reverse)
    detail::CellScope::current().write_mode(cell, mode);
}

}  // namespace weft
