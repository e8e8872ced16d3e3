#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft::detail {

/// The shortest decimal text that reads back as `value`.
std::string shortest_text(double value);

template <class T>
void append_text(std::string& text, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::same_as<T, char>) {
    text += part;
  } else if constexpr (std::same_as<T, bool>) {
    text += part ? "true" : "false";
  } else if constexpr (std::integral<T>) {
    text += std::to_string(part);
  } else if constexpr (std::floating_point<T>) {
    text += shortest_text(static_cast<double>(part));
  } else {
    text += to_string(part);
  }
}

/// Joins strings, numbers and anything with a `to_string`, without the weight of <sstream> or <format>.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

/// The elements of `range` as text, with `separator` between them.
template <class Range>
std::string join(const Range& range, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& element : range) {
    text += before;
    append_text(text, element);
    before = separator;
  }
  return text;
}

}  // namespace weft::detail
