#include <weft/graph/transforms/supervise.h>

namespace weft::detail {
namespace {

constexpr std::string_view kLastRead = " (last variable read: ";

class ReadTracker final : public CellScope {
 public:
  Tensor read(const VariableCellPtr& cell) override {
    last_read_ = cell.get();
    return CellScope::read(cell);
  }

  /// `message` with the path of the last variable read, if that is in `trees` and no inner transform named
  /// one.
  std::string annotate(std::string_view message, std::span<const TreeRef> trees) const {
    struct Finder final : Visitor {
      const VariableCell* wanted = nullptr;
      std::string found;
      void variable(const Variable& variable, const Path& path) override {
        if (found.empty() && VariableAccess::refers_to(variable, wanted)) found = path.text();
      }
    } finder;
    finder.wanted = last_read_;
    for (const TreeRef& tree : trees) {
      if (tree.object != nullptr && last_read_ != nullptr) tree.walk(finder);
    }
    if (finder.found.empty() || message.find(kLastRead) != std::string_view::npos)
      return std::string(message);
    return concat(message, kLastRead, finder.found, ')');
  }

 private:
  const VariableCell* last_read_ = nullptr;
};

}  // namespace

std::string locate_argument(size_t argument, std::string_view path) {
  return concat("argument ", argument, path.empty() ? "" : ", ", path);
}

void supervise(std::string_view transform, std::span<const TreeRef> trees, FunctionRef<void()> function) {
  SignatureReader reader(SignatureReader::Purpose::snapshot);
  reader.read(trees);
  const Signature before = reader.signature();

  ReadTracker tracker;
  try {
    function();
  } catch (Error& error) {
    // Assigning to the base keeps the exception's own type.
    error = Error(tracker.annotate(error.what(), trees));
    throw;
  }

  if (const auto difference = reader.compare(trees, before)) {
    fail(transform, ": the function changed the structure of ",
         locate_argument(difference->tree, difference->path), ": ", difference->change,
         "; inside a transform only the values of variables may change, through assign");
  }
}

}  // namespace weft::detail
