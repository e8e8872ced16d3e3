#pragma once

#include <weft/graph/module/module.h>
#include <weft/graph/module/tree.h>

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

// How each C++ type is walked and rebuilt. `Reflect<T>` has one specialisation per sort of type, and the two
// functions of each must meet the leaves in the same order.
namespace weft::detail {

template <class T>
struct Reflect;

template <class T>
void walk(const T& tree, Visitor& visitor, const Path& path) {
  Reflect<T>::walk(tree, visitor, path);
}

template <class T>
auto rebuild(const T& tree, Rebuilder& rebuilder) {
  return Reflect<T>::rebuild(tree, rebuilder);
}

template <class T>
TreeRef tree_ref(const T& tree) {
  return {std::addressof(tree), [](const void* object, Visitor& visitor, const Path& path) {
            walk(*static_cast<const T*>(object), visitor, path);
          }};
}

/// A copy of `tree` with `tensors` in place of its `tensors_of`.
template <class T>
auto with_tensors(const T& tree, std::span<const Tensor> tensors) {
  TensorReplacer replacer(tensors);
  return detail::rebuild(tree, replacer);
}

/// The type of a copy of `T`: `T` itself, except that a copy of a `std::tie` owns its elements.
template <class T>
struct OwnedType {
  using type = T;
};
template <class... Elements>
struct OwnedType<std::tuple<Elements...>> {
  using type = std::tuple<typename OwnedType<std::remove_cvref_t<Elements>>::type...>;
};
template <class T>
using Owned = typename OwnedType<std::remove_cvref_t<T>>::type;

// Classes ---------------------------------------------------------------------------------------------

struct ModuleAccess {
  template <class T>
  static constexpr bool has_macro() {
    return requires { typename T::WeftSelf; };
  }

  template <class T>
  static auto fields(const T& module) {
    static_assert(
        std::is_same_v<typename T::WeftSelf, T>,
        "Weft: this class inherits from a module, which could hide parameters. Make the base a field.");
    return module.weft_fields();
  }

  template <class T, size_t Count>
  static constexpr std::array<std::string_view, Count> names() {
    std::array<std::string_view, Count> names;
    std::string_view rest = T::weft_field_names();
    for (std::string_view& name : names) {
      rest.remove_prefix(rest.find_first_not_of(", "));
      name = rest.substr(0, rest.find_first_of(", "));
      rest.remove_prefix(name.size());
    }
    return names;
  }

  template <class T>
  static T construct(RebuiltFields fields) {
    return T(fields);
  }

  template <class T>
  static constexpr bool reflects_itself() {
    return requires { requires std::same_as<typename T::WeftSelfReflecting, T>; };
  }

  template <class T>
  static void walk_itself(const T& tree, Visitor& visitor, const Path& path) {
    tree.weft_walk(visitor, path);
  }

  template <class T>
  static T rebuild_itself(const T& tree, Rebuilder& rebuilder) {
    return tree.weft_rebuild(rebuilder);
  }
};

template <class T>
inline constexpr bool kIsFunctionWrapper = false;
template <class Signature>
inline constexpr bool kIsFunctionWrapper<std::function<Signature>> = true;

// Only GCC can list a class's bases. Elsewhere Boost.PFR refuses a derived aggregate, at greater length.
#if defined(__GNUC__) && !defined(__clang__)
template <class T>
inline constexpr bool kHasBase = std::tuple_size_v<std::tuple<__direct_bases(T)...>> != 0;
#else
template <class T>
inline constexpr bool kHasBase = false;
#endif

// Not through std::apply, whose layers would bury the errors below in the compiler's backtrace.
template <class Fields, size_t... Position>
void walk_fields(const Fields& fields, std::span<const std::string_view> names, Visitor& visitor,
                 const Path& path, std::index_sequence<Position...> /*positions*/) {
  (walk(std::get<Position>(fields), visitor, Path(path, names[Position])), ...);
}

template <class T>
void show_module(const T& module, Visitor& visitor, const Path& path) {
  if (visitor.wants_modules) [[unlikely]] {
    visitor.module(std::addressof(module), typeid(T), path);
  }
}

/// What no specialisation takes could hide a parameter, so it is refused.
template <class T>
struct Reflect {
  static_assert(
      !std::is_pointer_v<T>,
      "Weft: a module cannot hold a raw pointer. Use a value, unique_ptr, shared_ptr or std::string.");
  static_assert(!kIsFunctionWrapper<T>,
                "Weft: a module cannot hold a std::function, which could hide parameters. Use nn::Any, "
                "a struct with operator(), or a function pointer.");
  static_assert(!std::is_aggregate_v<T> || !kHasBase<T>,
                "Weft: this struct has a base class, which could hide parameters. Make the base a field.");
  static_assert(std::is_pointer_v<T> || kIsFunctionWrapper<T> || (std::is_aggregate_v<T> && kHasBase<T>),
                "Weft: cannot see the fields of this type. Make it an aggregate, list its fields with "
                "WEFT_MODULE, or wrap it in weft::Static if it holds no tensors.");

  static void walk(const T& tree, Visitor& visitor, const Path& path);
  static T rebuild(const T& tree, Rebuilder& rebuilder);
};

/// One of Weft's own type-erased classes, which walks and rebuilds itself.
template <class T>
concept SelfReflecting = ModuleAccess::reflects_itself<T>();

template <SelfReflecting T>
struct Reflect<T> {
  static void walk(const T& tree, Visitor& visitor, const Path& path) {
    ModuleAccess::walk_itself(tree, visitor, path);
    show_module(tree, visitor, path);
  }
  static T rebuild(const T& tree, Rebuilder& rebuilder) {
    return ModuleAccess::rebuild_itself(tree, rebuilder);
  }
};

template <class T>
concept ListedModule = ModuleAccess::has_macro<T>();

template <ListedModule T>
struct Reflect<T> {
  static void walk(const T& module, Visitor& visitor, const Path& path) {
    const auto fields = ModuleAccess::fields(module);
    static constexpr auto kNames = ModuleAccess::names<T, std::tuple_size_v<decltype(fields)>>();
    walk_fields(fields, kNames, visitor, path, std::make_index_sequence<kNames.size()>());
    show_module(module, visitor, path);
  }
  static T rebuild(const T& module, Rebuilder& rebuilder) {
    auto copies = detail::rebuild(ModuleAccess::fields(module), rebuilder);
    const auto addresses = std::apply(
        [](auto&... copy) { return std::array{static_cast<void*>(std::addressof(copy))...}; }, copies);
    return ModuleAccess::construct<T>(RebuiltFields(addresses.data()));
  }
};

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

/// A class with nothing in it, such as a lambda without captures.
template <class T>
concept Stateless = std::is_empty_v<T> && !TupleLike<T>;

template <Stateless T>
struct Reflect<T> {
  static void walk(const T& tree, Visitor& visitor, const Path& path) { show_module(tree, visitor, path); }
  static T rebuild(const T& tree, Rebuilder& /*rebuilder*/) { return tree; }
};

template <class T>
concept Aggregate = std::is_class_v<T> && std::is_aggregate_v<T> && !Stateless<T> && !TupleLike<T> &&
                    !ListedModule<T> && !SelfReflecting<T> && !kHasBase<T>;

template <Aggregate T>
struct Reflect<T> {
  static void walk(const T& module, Visitor& visitor, const Path& path) {
    static constexpr auto kNames = boost::pfr::names_as_array<T>();
    walk_fields(boost::pfr::structure_tie(module), kNames, visitor, path,
                std::make_index_sequence<kNames.size()>());
    show_module(module, visitor, path);
  }
  static T rebuild(const T& module, Rebuilder& rebuilder) {
    // Boost.PFR cannot name a field that is a reference, which the copy would leave dangling.
    [[maybe_unused]] static constexpr auto kNames = boost::pfr::names_as_array<T>();
    return std::apply([&](const auto&... field) { return T{detail::rebuild(field, rebuilder)...}; },
                      boost::pfr::structure_tie(module));
  }
};

// Leaves ----------------------------------------------------------------------------------------------

template <>
struct Reflect<Tensor> {
  static void walk(const Tensor& tensor, Visitor& visitor, const Path& path) { visitor.tensor(tensor, path); }
  static Tensor rebuild(const Tensor& tensor, Rebuilder& rebuilder) { return rebuilder.tensor(tensor); }
};

template <std::derived_from<Variable> Kind>
struct Reflect<Kind> {
  static_assert(sizeof(Kind) == sizeof(Variable) && std::is_constructible_v<Kind, Tie>,
                "Weft: a kind of variable has no fields and inherits its constructors: "
                "struct MyKind : Param { using Param::Param; };");

  static void walk(const Kind& variable, Visitor& visitor, const Path& path) {
    visitor.variable(variable, path);
  }
  static Kind rebuild(const Kind& variable, Rebuilder& rebuilder) {
    return Kind(rebuilder.variable(variable));
  }
};

template <>
struct Reflect<ModeFlag> {
  static void walk(const ModeFlag& flag, Visitor& visitor, const Path& path) { visitor.mode(flag, path); }
  static ModeFlag rebuild(const ModeFlag& flag, Rebuilder& rebuilder) { return rebuilder.mode(flag); }
};

void walk_plain(const std::string& value, Visitor& visitor, const Path& path);
void walk_plain(const Shape& value, Visitor& visitor, const Path& path);
void walk_plain(Device value, Visitor& visitor, const Path& path);

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                (std::is_pointer_v<T> && std::is_function_v<std::remove_pointer_t<T>>) ||
                std::same_as<T, std::string> || std::same_as<T, Shape> || std::same_as<T, Device>;

template <Plain T>
struct Reflect<T> {
  static void walk(const T& value, Visitor& visitor, const Path& path) {
    if constexpr (std::is_floating_point_v<T>) {
      visitor.real(static_cast<double>(value), path);
    } else if constexpr (std::is_pointer_v<T>) {
      visitor.integer("function", reinterpret_cast<intptr_t>(value), path);
    } else if constexpr (std::is_class_v<T>) {
      walk_plain(value, visitor, path);
    } else {
      visitor.integer("value", static_cast<int64_t>(value), path);
    }
  }
  static T rebuild(const T& value, Rebuilder& /*rebuilder*/) { return value; }
};

template <class T>
struct Reflect<Static<T>> {
  static void walk(const Static<T>& field, Visitor& visitor, const Path& path) {
    const auto copy = [](const void* value) -> std::shared_ptr<const void> {
      return std::make_shared<const T>(*static_cast<const T*>(value));
    };
    const auto equal = [](const void* a, const void* b) -> bool {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    };
    visitor.opaque({std::addressof(field.value()), copy, equal}, path);
  }
  static Static<T> rebuild(const Static<T>& field, Rebuilder& /*rebuilder*/) { return field; }
};

// Containers ------------------------------------------------------------------------------------------

template <class T>
struct Reflect<std::vector<T>> {
  static void walk(const std::vector<T>& elements, Visitor& visitor, const Path& path) {
    visitor.integer("length", std::ssize(elements), path);
    int64_t index = 0;
    for (const T& element : elements) detail::walk(element, visitor, Path(path, index++));
  }
  static std::vector<T> rebuild(const std::vector<T>& elements, Rebuilder& rebuilder) {
    std::vector<T> copies;
    copies.reserve(elements.size());
    for (const T& element : elements) copies.push_back(detail::rebuild(element, rebuilder));
    return copies;
  }
};

/// `std::tuple`, `std::pair` and `std::array`. Braces make the elements rebuild from left to right.
template <TupleLike T>
struct Reflect<T> {
  static void walk(const T& elements, Visitor& visitor, const Path& path) {
    int64_t index = 0;
    std::apply([&](const auto&... element) { (detail::walk(element, visitor, Path(path, index++)), ...); },
               elements);
  }
  static Owned<T> rebuild(const T& elements, Rebuilder& rebuilder) {
    return std::apply(
        [&](const auto&... element) { return Owned<T>{detail::rebuild(element, rebuilder)...}; }, elements);
  }
};

template <class Key, class T, class Compare>
struct Reflect<std::map<Key, T, Compare>> {
  static_assert(std::same_as<Key, std::string> || std::is_integral_v<Key> || std::is_enum_v<Key>,
                "Weft: a map's keys become paths, so they must be strings, integers or enums.");
  using Map = std::map<Key, T, Compare>;

  static void walk(const Map& entries, Visitor& visitor, const Path& path) {
    visitor.integer("length", std::ssize(entries), path);
    for (const auto& [key, entry] : entries) {
      detail::walk(key, visitor, path);
      if constexpr (std::is_class_v<Key>) {
        detail::walk(entry, visitor, Path(path, key));
      } else {
        detail::walk(entry, visitor, Path(path, static_cast<int64_t>(key)));
      }
    }
  }
  static Map rebuild(const Map& entries, Rebuilder& rebuilder) {
    Map copies(entries.key_comp());
    for (const auto& [key, entry] : entries) copies.emplace(key, detail::rebuild(entry, rebuilder));
    return copies;
  }
};

template <class... Alternatives>
struct Reflect<std::variant<Alternatives...>> {
  using Variant = std::variant<Alternatives...>;

  static void walk(const Variant& choice, Visitor& visitor, const Path& path) {
    visitor.integer("alternative", static_cast<int64_t>(choice.index()), path);
    std::visit([&](const auto& held) { detail::walk(held, visitor, path); }, choice);
  }
  template <size_t Position = 0>
  static Variant rebuild(const Variant& choice, Rebuilder& rebuilder) {
    if constexpr (Position + 1 < sizeof...(Alternatives)) {
      if (choice.index() != Position) return rebuild<Position + 1>(choice, rebuilder);
    }
    return Variant(std::in_place_index<Position>, detail::rebuild(std::get<Position>(choice), rebuilder));
  }
};

/// What `optional`, `unique_ptr` and `shared_ptr` share: they add nothing to the path.
template <class T>
struct ReflectNullable {
  static_assert(!std::is_polymorphic_v<T> || std::is_final_v<T> || std::derived_from<T, Variable>,
                "Weft: a pointer to a polymorphic type could hide the parameters of a derived class. "
                "Use nn::Any, std::variant, or the concrete type.");

  template <class Nullable>
  static void walk(const Nullable& nullable, Visitor& visitor, const Path& path) {
    visitor.integer("presence", nullable ? 1 : 0, path);
    if (nullable) detail::walk(*nullable, visitor, path);
  }
};

template <class T>
struct Reflect<std::optional<T>> : ReflectNullable<T> {
  static std::optional<T> rebuild(const std::optional<T>& optional, Rebuilder& rebuilder) {
    if (!optional) return std::nullopt;
    return detail::rebuild(*optional, rebuilder);
  }
};

template <class T>
struct Reflect<std::unique_ptr<T>> : ReflectNullable<T> {
  static std::unique_ptr<T> rebuild(const std::unique_ptr<T>& pointer, Rebuilder& rebuilder) {
    return pointer ? std::make_unique<T>(detail::rebuild(*pointer, rebuilder)) : nullptr;
  }
};

template <class T>
struct Reflect<std::shared_ptr<T>> {
  static void walk(const std::shared_ptr<T>& pointer, Visitor& visitor, const Path& path) {
    visitor.shared(pointer.get(), path);
    ReflectNullable<T>::walk(pointer, visitor, path);
  }
  static std::shared_ptr<T> rebuild(const std::shared_ptr<T>& pointer, Rebuilder& rebuilder) {
    using Object = std::remove_const_t<T>;
    if (!pointer) return nullptr;
    std::shared_ptr<void>& copy = rebuilder.copy_of(pointer.get(), typeid(Object));
    // Rebuilt even if a copy exists, because a walk meets the object's leaves once per pointer.
    Object fresh = detail::rebuild(*pointer, rebuilder);
    if (!copy) copy = std::make_shared<Object>(std::move(fresh));
    return std::static_pointer_cast<Object>(copy);
  }
};

}  // namespace weft::detail
