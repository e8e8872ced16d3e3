#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace weft::io {

/// A parameter that takes a string or a `std::filesystem::path`, sparing every user the cost of
/// including <filesystem>.
class FilePath {
 public:
  template <std::convertible_to<std::string_view> Text>
  FilePath(const Text& text) : text_(std::string_view(text)) {}

  template <class Path>
    requires requires(const Path& path) {
      { path.native() } -> std::convertible_to<std::string_view>;
    }
  FilePath(const Path& path) : text_(path.native()) {}

  const std::string& string() const { return text_; }

 private:
  std::string text_;
};

}  // namespace weft::io
