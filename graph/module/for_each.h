#pragma once

#include <weft/graph/module/reflect.h>

#include <concepts>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace weft {
namespace detail {

template <class T>
concept Module = ListedModule<T> || Aggregate<T> || Stateless<T> || SelfReflecting<T>;

struct FoundModule {
  void* object;
  std::string path;
};

/// Each module of `type` once, after any that it contains.
std::vector<FoundModule> find_modules(TreeRef tree, const std::type_info& type);

}  // namespace detail

/// Calls `f(module)` or `f(module, path)` for every `T` in `model` at any depth, the model itself included.
/// One that several pointers share is met once, under its first path.
///
/// `f` may change the module or assign another to it. All are found before the first call and inner ones come
/// before outer ones, so `f` never meets a module that it added.
template <detail::Module T, class Model, class F>
void for_each_module(Model&& model, F f) {
  using Found = std::conditional_t<std::is_const_v<std::remove_reference_t<Model>>, const T, T>;
  for (const detail::FoundModule& found : detail::find_modules(detail::tree_ref(model), typeid(T))) {
    Found& module = *static_cast<Found*>(found.object);
    if constexpr (std::invocable<F&, Found&, const std::string&>) {
      f(module, found.path);
    } else {
      f(module);
    }
  }
}

}  // namespace weft
