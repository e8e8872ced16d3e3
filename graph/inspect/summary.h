#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

/// What a model holds. It prints as a table, with totals for each kind of leaf.
struct Summary {
  /// One leaf.
  struct Row {
    std::string path;
    /// The other paths of a tied variable.
    std::vector<std::string> aliases;
    /// Such as "Param" or "RngState"; "Tensor" for a plain field.
    std::string kind;
    Shape shape;
    DType dtype = DType::f32;
    int64_t elements = 0;
    int64_t bytes = 0;
  };

  /// In the order of the fields.
  std::vector<Row> rows;
  /// Totals over the rows.
  int64_t elements = 0;
  int64_t bytes = 0;
};

std::string to_string(const Summary& summary);
std::ostream& operator<<(std::ostream& stream, const Summary& summary);

namespace detail {
Summary summarize(TreeRef tree, const Filter& filter);
}

/// One row for each leaf that `filter` chooses; a tied variable is one leaf. No element is read, so the model
/// may be abstract.
template <class T>
Summary summary(const T& model, const Filter& filter = everything) {
  return detail::summarize(detail::tree_ref(model), filter);
}

}  // namespace weft
