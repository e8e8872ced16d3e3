#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What a progress report says, apart from when and where it is written.
namespace weft::detail {

struct ProgressFigures {
  std::string_view label;
  int64_t done = 0;
  int64_t total = 0;
  double seconds = 0;
  std::string_view status;
};

/// Such as "training: 500/2000 (25%), 40.0/s, 0:38 left, loss 1.92".
std::string progress_line(const ProgressFigures& figures);

/// The same figures around a bar, in at most `columns` columns. The bar shrinks before any text is cut.
std::string progress_bar(const ProgressFigures& figures, int columns);

}  // namespace weft::detail
