#include <weft/graph/transforms/supervise.h>

namespace weft::detail {
namespace {

constexpr std::string_view kLastRead = " (last variable read: ";

class ReadTracker final : public CellScope {
 public:
  explicit ReadTracker(std::span<const TreeRef> trees) : trees_(trees) {}

  Tensor read(const VariableCellPtr& cell) override {
    last_read_ = cell.get();
    return CellScope::read(cell);
  }

  std::string last_read_path() override {
    struct Finder final : Visitor {
      const VariableCell* wanted = nullptr;
      std::string found;
      void variable(const Variable& variable, const Path& path) override {
        if (found.empty() && VariableAccess::refers_to(variable, wanted)) found = path.text();
      }
    } finder;
    finder.wanted = last_read_;
    for (const TreeRef& tree : trees_) {
      if (tree.object != nullptr && last_read_ != nullptr) tree.walk(finder);
    }
    return finder.found.empty() ? CellScope::last_read_path() : finder.found;
  }

 private:
  std::span<const TreeRef> trees_;
  const VariableCell* last_read_ = nullptr;
};

}  // namespace

std::string last_read_note() {
  const std::string path = CellScope::current().last_read_path();
  return path.empty() ? "" : concat(kLastRead, path, ')');
}

void ReadOnlyVariables::write(const VariableCellPtr& cell, Tensor /*value*/) {
  fail("assign: ", function_, " cannot assign to a variable (this one is ", type_of(cell->value),
       "); return the new value instead");
}

std::string locate_argument(size_t argument, std::string_view path) {
  return concat("argument ", argument, path.empty() ? "" : ", ", path);
}

void supervise(std::string_view transform, std::span<const TreeRef> trees, FunctionRef<void()> function) {
  SignatureReader reader(SignatureReader::Purpose::snapshot);
  reader.read(trees);
  const Signature before = reader.signature();

  const auto require_same_structure = [&] {
    if (const auto difference = reader.compare(trees, before)) {
      fail(transform, ": the function changed the structure of ",
           locate_argument(difference->tree, difference->path), ": ", difference->change,
           "; inside a transform only the values of variables may change, through assign");
    }
  };

  const int64_t replaced_before = replaced_capture_count();
  ReadTracker tracker(trees);
  try {
    function();
  } catch (Error& error) {
    // An inner transform that only captured a replaced variable could not name its path.
    if (replaced_capture_count() != replaced_before) require_same_structure();
    // An inner transform knows better. Assigning to the base keeps the exception's own type.
    const std::string_view message = error.what();
    if (message.find(kLastRead) == std::string_view::npos) error = Error(concat(message, last_read_note()));
    throw;
  }

  require_same_structure();
  if (replaced_capture_count() != replaced_before) {
    fail(transform,
         ": the function replaced or destroyed a captured variable; inside a transform only the values of ",
         "variables may change, through assign");
  }
}

}  // namespace weft::detail
