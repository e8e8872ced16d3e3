#pragma once

#include <weft/graph/module/reflect.h>

#include <concepts>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace weft::detail {

/// Lets a compiled function that captured a container of modules notice when the container is moved or
/// edited, which need not disturb any variable. It is a mode flag that no walk meets: `jit` follows those
/// already.
class CaptureMark {
 public:
  /// Throws if the container was moved from.
  void note_use() const { flag_.get(); }
  void note_edit() { flag_ = ModeFlag(); }

 private:
  ModeFlag flag_;
};

class ErasedModule {
 public:
  virtual ~ErasedModule() = default;

  virtual const std::type_info& type() const = 0;
  virtual TreeRef tree() const = 0;
  virtual std::unique_ptr<ErasedModule> rebuild(Rebuilder& rebuilder) const = 0;
};

template <class T>
class ErasedModuleOf final : public ErasedModule {
 public:
  explicit ErasedModuleOf(T module) : module_(std::move(module)) {}

  const std::type_info& type() const override { return typeid(T); }
  TreeRef tree() const override { return tree_ref(module_); }
  std::unique_ptr<ErasedModule> rebuild(Rebuilder& rebuilder) const override {
    return std::make_unique<ErasedModuleOf>(detail::rebuild(module_, rebuilder));
  }

 private:
  T module_;
};

/// All of `nn::Any` that does not depend on its signature.
class ModuleBox {
 public:
  explicit ModuleBox(std::unique_ptr<ErasedModule> held);
  ModuleBox(ModuleBox&& other) noexcept;
  /// `other` may lie inside the module that this one holds.
  ModuleBox& operator=(ModuleBox&& other) noexcept;
  ~ModuleBox();

  const void* object() const;
  /// Null unless the module is of `type`.
  void* find(const std::type_info& type) const;
  void* require(const std::type_info& type) const;

  void walk(Visitor& visitor, const Path& path) const;
  ModuleBox rebuild(Rebuilder& rebuilder) const;

 private:
  const ErasedModule& held() const;

  std::unique_ptr<ErasedModule> held_;
  CaptureMark mark_;
};

[[noreturn]] void fail_null_function();

}  // namespace weft::detail

namespace weft::nn {

template <class Signature>
class Any;

/// Owns any module that can be called with this signature, or a function, or a lambda without captures.
/// A field of this type is a place where another kind of layer can be put later:
///
///     block.query = Lora{.base = std::move(block.query), .down = ..., .up = ...};
///
/// It adds nothing to paths, so a checkpoint fits whether or not a layer is wrapped. `jit` traces again when
/// the held type changes.
template <class Result, class... Args>
class Any<Result(Args...)> {
 public:
  template <class T>
    requires(!std::same_as<T, Any> && std::is_class_v<T> && std::is_invocable_r_v<Result, const T&, Args...>)
  Any(T module) : Any(std::in_place, std::move(module)) {}

  /// Not a template, so that it picks the right one of overloaded functions, such as `tanh`.
  Any(Result (*function)(Args...)) : Any(std::in_place, function) {
    if (function == nullptr) detail::fail_null_function();
  }

  Result operator()(Args... args) const { return call_(box_.object(), std::forward<Args>(args)...); }

  /// The held module. Throws unless it is a `T`.
  template <class T>
  T& get() {
    return *static_cast<T*>(box_.require(typeid(T)));
  }
  template <class T>
  const T& get() const {
    return *static_cast<const T*>(box_.require(typeid(T)));
  }

  /// The held module, or null unless it is a `T`.
  template <class T>
  T* get_if() {
    return static_cast<T*>(box_.find(typeid(T)));
  }
  template <class T>
  const T* get_if() const {
    return static_cast<const T*>(box_.find(typeid(T)));
  }

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Any;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const { box_.walk(visitor, path); }
  Any weft_rebuild(detail::Rebuilder& rebuilder) const { return Any(call_, box_.rebuild(rebuilder)); }

  using Call = Result (*)(const void* module, Args... args);

  template <class T>
  static Result call(const void* module, Args... args) {
    return static_cast<Result>((*static_cast<const T*>(module))(std::forward<Args>(args)...));
  }

  template <class T>
  Any(std::in_place_t /*tag*/, T module)
      : call_(&call<T>), box_(std::make_unique<detail::ErasedModuleOf<T>>(std::move(module))) {}
  Any(Call erased_call, detail::ModuleBox box) : call_(erased_call), box_(std::move(box)) {}

  Call call_;  // first, because assigning to `box_` may destroy the `Any` that is being moved from
  detail::ModuleBox box_;
};

}  // namespace weft::nn
