#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/ordering.h>
#include <weft/backends/cuda/recipe.h>

namespace weft::detail::cuda {

Launch prepare_cumsum(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  const View x = recipe.input(0);
  if (x.shape.elements() == 0) return {};
  const RowLayout rows(x.shape, 1, target.gpu);
  recipe.kernel(instance_of("Cumsum", x.dtype, is_floating(x.dtype) ? DType::f64 : x.dtype), rows.grid,
                {x, recipe.output(0), rows.fields});
  return recipe.finish();
}

Launch prepare_argsort(const Step& step, const Target& target) {
  const auto [count, descending] = std::get<SortAttrs>(step.attrs);
  Recipe recipe(step, target);
  const View x = recipe.input(0);
  const View positions = recipe.output(0);
  const int64_t reversal = descending ? -1 : 0;
  if (positions.shape.elements() == 0) return {};
  if (count == 1) {
    const RowLayout rows(x.shape, 1, target.gpu);
    recipe.kernel(instance_of("FirstInOrder", device_type(x.dtype)), rows.grid,
                  {x, positions, rows.fields, reversal});
    return recipe.finish();
  }

  constexpr int64_t kFirstRun = 64;
  const int64_t width = x.shape[-1];
  const int64_t rows = x.shape.elements() / width;
  const std::vector<int64_t> elements = space_fields(Shape{rows, width});
  const Grid grid = Grid::covering(x.shape.elements());
  const TensorType entries{{rows, width, 2}, DType::i64};
  View sorted = recipe.scratch(entries);
  View spare = width > kFirstRun ? recipe.scratch(entries) : sorted;
  recipe.kernel(instance_of("SortRuns", device_type(x.dtype)), grid,
                {elements, x, sorted, kFirstRun, reversal});
  for (int64_t run = kFirstRun; run < width; run *= 2) {
    recipe.kernel(instance_of("MergeRuns"), grid, {elements, sorted, spare, run});
    std::swap(sorted, spare);
  }
  recipe.copy(sorted.part(1, 0, count).part(2, 1, 1), *positions.reshaped({rows, count, 1}));
  return recipe.finish();
}

}  // namespace weft::detail::cuda
