#pragma once

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// A JSON object of settings, such as config.json or generation_config.json.
///
/// A setting is a bool, an int64_t, a double, a string, a vector of int64_t (one number counts as a list), a
/// vector of strings (stored as an object with the keys "0", "1" and so on), or a map from strings to int64_t
/// or to strings.
class ConfigFile {
 public:
  /// With no settings.
  ConfigFile();
  explicit ConfigFile(const std::string& path);
  ConfigFile(ConfigFile&&) noexcept;
  ConfigFile& operator=(ConfigFile&&) noexcept;
  ~ConfigFile();

  /// Null counts as absent.
  bool contains(std::string_view key) const;

  /// `fallback` if the setting is absent. Throws if it is of another type.
  template <class T>
  T get(std::string_view key, T fallback) const;

  template <class T>
  std::optional<T> get(std::string_view key, const std::optional<T>& fallback) const {
    return contains(key) ? get(key, T()) : fallback;
  }

  /// For a setting of which the models implement one value: throws if it is there and has another.
  template <class T>
  void require(std::string_view key, const T& supported) const;

  template <class T>
  void set(std::string_view key, const T& value);

  template <class T>
  void set(std::string_view key, const std::optional<T>& value) {
    if (value) set(key, *value);
  }

  /// Sets `key` to a list that holds one string.
  void set_list(std::string_view key, const std::string& only_element);

  /// An aggregate whose fields have the names of settings. Those that are absent keep their defaults.
  template <class Config>
  Config get_fields() const {
    Config config;
    boost::pfr::for_each_field(config, [&](auto& field, size_t position) {
      field = get(boost::pfr::names_as_array<Config>().at(position), field);
    });
    return config;
  }

  template <class Config>
  void set_fields(const Config& config) {
    boost::pfr::for_each_field(config, [&](const auto& field, size_t position) {
      set(boost::pfr::names_as_array<Config>().at(position), field);
    });
  }

  /// Replaces the file atomically.
  void save(const std::string& path) const;

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace weft::detail
