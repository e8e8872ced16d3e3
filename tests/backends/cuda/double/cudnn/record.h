#pragma once

#include <cudnn.h>

#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/double/rules.h"

namespace weft::test::gpu::cudnn {

/// What one of cuDNN's descriptors has been told. Reading an attribute that it lacks breaks a rule.
struct Record {
  using Name = cudnnBackendAttributeName_t;
  using Parts = std::vector<std::shared_ptr<const Record>>;

  cudnnBackendDescriptorType_t type{};
  /// The bytes of each attribute, but for those that hold descriptors.
  std::map<Name, std::string> values;
  std::map<Name, Parts> parts;
  bool is_final = false;
  /// The real cuDNN knows nothing of it.
  bool is_invented = false;

  template <class T>
  std::vector<T> all(Name name) const {
    require(values.contains(name), "attribute ", static_cast<int>(name), " is not set");
    const std::string& bytes = values.at(name);
    std::vector<T> elements(bytes.size() /
                            sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
    if (!bytes.empty()) std::memcpy(static_cast<void*>(elements.data()), bytes.data(), bytes.size());
    return elements;
  }
  template <class T>
  T one(Name name) const {
    return all<T>(name).at(0);
  }
  template <class T>
  void set(Name name, const std::vector<T>& elements) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(elements));
    values[name].assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  /// False unless it was set.
  bool flag(Name name) const { return values.contains(name) && one<char>(name) != 0; }

  const Record& part(Name name) const;
};

/// What the double gives for a plan's JSON, which the back end never looks into.
std::string serialize(const Record& record);

/// Null unless `text` came from `serialize`.
std::shared_ptr<Record> deserialize(const std::string& text);

}  // namespace weft::test::gpu::cudnn
