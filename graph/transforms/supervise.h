#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/transforms/signature.h>

#include <span>
#include <string>
#include <string_view>

namespace weft::detail {

/// Such as "argument 2" or "argument 0, blocks.1.up.weight".
std::string locate_argument(size_t argument, std::string_view path);

/// Such as " (last variable read: up.weight)", or nothing if no transform knows.
std::string last_read_note();

/// Refuses assignments while `function` runs, because they would happen when it is traced and not when it is
/// used.
class ReadOnlyVariables final : public CellScope {
 public:
  explicit ReadOnlyVariables(std::string_view function) : function_(function) {}
  void write(const VariableCellPtr& cell, Tensor value) override;

 private:
  std::string_view function_;
};

/// Runs the user's function on behalf of `transform`. Throws if it changes the structure of `trees`, and adds
/// to any error that it throws how far through their variables it had got.
void supervise(std::string_view transform, std::span<const TreeRef> trees, FunctionRef<void()> function);

}  // namespace weft::detail
