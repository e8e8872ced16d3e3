#pragma once

#include <boost/preprocessor/seq/enum.hpp>
#include <boost/preprocessor/seq/transform.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>

#include <concepts>
#include <string_view>
#include <tuple>
#include <utility>

namespace weft {

/// A field that Weft copies and compares but never looks inside. `jit` traces again when it changes.
template <class T>
  requires std::copy_constructible<T> && std::equality_comparable<T>
class Static {
 public:
  Static(T value) : value_(std::move(value)) {}

  const T& value() const { return value_; }
  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_;
};

namespace detail {

struct ModuleAccess;

/// The addresses of new values for a class's fields, in the order that `WEFT_MODULE` lists them.
class RebuiltFields {
 public:
  explicit RebuiltFields(void* const* addresses) : addresses_(addresses) {}

  template <class Field, class Position>
  Field&& take(Position position) const {
    return std::move(*static_cast<Field*>(addresses_[static_cast<int>(position)]));
  }

 private:
  void* const* addresses_;
};

}  // namespace detail
}  // namespace weft

/// Makes a class with constructors or private fields a module. List every field; the names become paths.
/// It may stand in any section of the class. An aggregate needs no macro.
///
/// If the compiler says that the class "decomposes into" more elements than there are names, a field is
/// missing from the list. If it cannot decompose the class at all, a base class has fields: make the base a
/// field.
#define WEFT_MODULE(Class, ...)                                                               \
  friend struct ::weft::detail::ModuleAccess;                                                 \
  using WeftSelf = Class;                                                                     \
  enum class WeftField : unsigned char { __VA_ARGS__ };                                       \
  explicit Class(::weft::detail::RebuiltFields weft_rebuilt)                                  \
      : WEFT_DETAIL_EACH(WEFT_DETAIL_INITIALIZE, __VA_ARGS__) {}                              \
  static constexpr ::std::string_view weft_field_names() { return #__VA_ARGS__; }             \
  auto weft_fields() const {                                                                  \
    [[maybe_unused]] const auto& [WEFT_DETAIL_EACH(WEFT_DETAIL_PREFIX, __VA_ARGS__)] = *this; \
    return ::std::tie(__VA_ARGS__);                                                           \
  }

#define WEFT_DETAIL_EACH(macro, ...) \
  BOOST_PP_SEQ_ENUM(BOOST_PP_SEQ_TRANSFORM(macro, ~, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)))
#define WEFT_DETAIL_INITIALIZE(state, data, field) field(weft_rebuilt.take<decltype(field)>(WeftField::field))
#define WEFT_DETAIL_PREFIX(state, data, field) BOOST_PP_CAT(WEFT_MODULE_must_list_every_field_, field)
