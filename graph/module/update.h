#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>
#include <weft/graph/module/state.h>

#include <string>
#include <type_traits>
#include <vector>

// Changing a model in place. Everything is checked first: a call that throws has changed nothing.
namespace weft {

struct LoadOptions {
  /// The leaves that the state must hold. Others are loaded if it has them.
  Filter required = !(of<RngState> || of<Cache>);
  /// Leave a required leaf that the state lacks as it is, instead of throwing.
  bool allow_missing = false;
  /// Pass over entries that the model has no leaf for, instead of throwing.
  bool allow_unused = false;
};

/// The paths that `LoadOptions` let a load pass over.
struct LoadReport {
  std::vector<std::string> missing;  // required by the model, absent from the state
  std::vector<std::string> unused;   // in the state, unknown to the model
};

namespace detail {
LoadReport load_into(std::string_view op, TreeRef tree, const State& state, const LoadOptions& options);
void set_mode_of(TreeRef tree, Mode mode);
}  // namespace detail

/// Sets the leaves that `state` names, moving each value to its leaf's device, and leaves the others alone.
/// An unknown path, another shape or dtype, or different values for tied paths is an error.
template <class T>
  requires(!std::is_const_v<std::remove_reference_t<T>>)
void update(T&& model, const State& state) {
  detail::load_into("update", detail::tree_ref(model), state, {.allow_missing = true});
}

/// `update` for a whole model: a leaf that `state` lacks is an error too. A tied leaf needs only one of its
/// paths. In a model from `abstract`, the leaves that are still empty afterwards get their initial values.
template <class T>
  requires(!std::is_const_v<std::remove_reference_t<T>>)
LoadReport load(T&& model, const State& state, const LoadOptions& options = {}) {
  return detail::load_into("load", detail::tree_ref(model), state, options);
}

/// Sets every `ModeFlag` in `model`. Modules start in `Mode::train`.
template <class T>
void set_mode(const T& model, Mode mode) {
  detail::set_mode_of(detail::tree_ref(model), mode);
}

/// Sets the mode until it is destroyed, when each module gets back the mode that it had.
class ScopedMode {
 public:
  template <class T>
  [[nodiscard]] ScopedMode(const T& model, Mode mode) {
    enter(detail::tree_ref(model), mode);
  }
  ScopedMode(const ScopedMode&) = delete;
  ScopedMode& operator=(const ScopedMode&) = delete;
  ~ScopedMode();

 private:
  void enter(detail::TreeRef tree, Mode mode);

  std::vector<std::pair<std::shared_ptr<detail::ModeCell>, Mode>> previous_;
};

}  // namespace weft
