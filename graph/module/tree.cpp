#include <weft/graph/module/cell.h>
#include <weft/graph/module/reflect.h>

#include <boost/core/demangle.hpp>

#include <map>
#include <typeindex>
#include <unordered_map>

namespace weft::detail {

std::string Path::text() const {
  if (parent_ == nullptr) return "";
  std::string text = parent_->text();
  if (parent_->parent_ != nullptr) text += '.';
  return name_.data() != nullptr ? text.append(name_) : text.append(std::to_string(index_));
}

void Path::fail_too_deep() const {
  fail("module: fields nest more than ", kMaxDepth, " deep, starting at \"", text().substr(0, 60),
       "\"; a module must not contain itself through a shared_ptr");
}

std::string name_of(const std::type_info& type) {
  std::string name = boost::core::demangle(type.name());
  for (const std::string_view noise : {"weft::", "(anonymous namespace)::"}) {
    for (size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at))
      name.erase(at, noise.size());
  }
  return name;
}

struct Rebuilder::Copies {
  std::unordered_map<const VariableCell*, VariableCellPtr> cells;
  std::map<std::pair<const void*, std::type_index>, std::shared_ptr<void>> objects;
};

Rebuilder::Rebuilder() = default;

Rebuilder::~Rebuilder() = default;

Rebuilder::Copies& Rebuilder::copies() {
  if (!copies_) copies_ = std::make_unique<Copies>();
  return *copies_;
}

Tie Rebuilder::variable(const Variable& original) {
  VariableCellPtr& copy = copies().cells[VariableAccess::cell(original).get()];
  if (!copy) copy = VariableAccess::cell(first_copy(original));
  return VariableAccess::tie(copy);
}

Tie Rebuilder::first_copy(const Variable& original) { return VariableAccess::make(original.value()); }

std::shared_ptr<void>& Rebuilder::copy_of(const void* object, const std::type_info& type) {
  const auto [known, is_new] = copies().objects.try_emplace({object, type});
  if (!is_new && !known->second) fail("module: a module must not contain itself through a shared_ptr");
  return known->second;
}

std::vector<Tensor> tensors_of(TreeRef tree) {
  struct Collector final : Visitor {
    std::vector<Tensor> tensors;
    void tensor(const Tensor& tensor, const Path& /*path*/) override {
      if (tensor.defined()) tensors.push_back(tensor);
    }
  } collector;
  tree.walk(collector);
  return std::move(collector.tensors);
}

void walk_plain(const std::string& value, Visitor& visitor, const Path& path) { visitor.text(value, path); }

void walk_plain(const Shape& value, Visitor& visitor, const Path& path) {
  visitor.integer("rank", value.rank(), path);
  for (const int64_t size : value) visitor.integer("size", size, path);
}

void walk_plain(Device value, Visitor& visitor, const Path& path) {
  visitor.integer("device kind", static_cast<int64_t>(value.kind()), path);
  visitor.integer("device index", value.index(), path);
}

}  // namespace weft::detail
