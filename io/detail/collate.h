#pragma once

#include <weft/graph/module/tree.h>
#include <weft/io/loader_options.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// One tensor of an example.
struct Field {
  std::string path;
  Tensor tensor;

  /// For messages.
  std::string name() const;
};

/// Throws in the name of `who` unless the example is made of one or more tensors and nothing else.
std::vector<Field> fields_of(std::string_view who, TreeRef example);

/// Stacks each field of the first `rows` examples, padding as told. Messages call the examples by `indices`.
std::vector<Tensor> collate(std::span<const std::vector<Field>> examples, std::span<const int64_t> indices,
                            int64_t rows, std::span<const io::FieldPadding> padding);

}  // namespace weft::detail
