#include "support/images/tiles.h"

#include <weft/core/ops/indexing.h>
#include <weft/core/ops/movement.h>

#include <algorithm>

namespace support {
namespace {

using namespace weft;

struct Span {
  Slice seen;  // of the image
  Slice kept;  // of what was seen
};

std::vector<Span> divide(int64_t size, int64_t tile, int64_t margin) {
  if (size <= tile + 2 * margin) return {Span{}};
  std::vector<Span> spans;
  for (int64_t start = 0; start < size; start += tile) {
    const int64_t stop = std::min(start + tile, size);
    const int64_t first_seen = std::max<int64_t>(start - margin, 0);
    spans.push_back({.seen = {first_seen, std::min(stop + margin, size)},
                     .kept = {start - first_seen, stop - first_seen}});
  }
  return spans;
}

}  // namespace

Tensor predict_in_tiles(const Tensor& image, int64_t tile, int64_t margin,
                        detail::FunctionRef<Tensor(const Tensor&)> predict) {
  std::vector<Tensor> rows;
  for (const Span& down : divide(image.shape(0), tile, margin)) {
    std::vector<Tensor> row;
    for (const Span& across : divide(image.shape(1), tile, margin)) {
      row.push_back(predict(image[{down.seen, across.seen}])[{down.kept, across.kept}]);
    }
    rows.push_back(concatenate(row, 1));
  }
  return concatenate(rows, 0);
}

}  // namespace support
