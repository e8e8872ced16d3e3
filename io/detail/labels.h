#pragma once

#include <weft/io/labelled_text.h>

namespace weft::detail {

/// Fills the `labels` of `text` from a column, and its `classes` too if it has none.
void number_labels(const io::Table& table, int64_t column, io::LabelledText& text);

}  // namespace weft::detail
