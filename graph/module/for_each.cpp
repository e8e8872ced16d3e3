#include <weft/graph/module/for_each.h>

#include <unordered_set>

namespace weft::detail {
namespace {

class ModuleFinder final : public Visitor {
 public:
  explicit ModuleFinder(const std::type_info& wanted) : wanted_(wanted) { wants_modules = true; }

  std::vector<FoundModule> found;

  void module(const void* object, const std::type_info& type, const Path& path) override {
    // Every walk is const. The caller knows whether the tree is.
    if (type == wanted_ && seen_.insert(object).second)
      found.push_back({const_cast<void*>(object), path.text()});
  }

 private:
  const std::type_info& wanted_;
  std::unordered_set<const void*> seen_;
};

}  // namespace

std::vector<FoundModule> find_modules(TreeRef tree, const std::type_info& type) {
  ModuleFinder finder(type);
  tree.walk(finder);
  return std::move(finder.found);
}

}  // namespace weft::detail
