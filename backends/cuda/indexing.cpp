#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/indexing.h>
#include <weft/backends/cuda/recipe.h>

namespace weft::detail::cuda {
namespace {

void add_check(Recipe& recipe, const View& indices, IndexKind kind, int64_t size) {
  const int64_t count = indices.shape.elements();
  recipe.kernel(instance_of("CheckIndices", indices.dtype), Grid::covering(count),
                {indices, count, kind == IndexKind::position ? -size : 0, size,
                 recipe.target().gpu.service<Failures>().address(), Failures::code_of(kind)});
}

/// Adds a kernel whose fields are a `Lookup` and then `rest`, with a thread for each of `places`.
void add_lookup(Recipe& recipe, const KernelSource& source, const Shape& places, const View& indices,
                int64_t size, std::initializer_list<Recipe::Argument> rest) {
  if (places.elements() == 0) return;
  const Shape strides = indices.broadcast(places).strides;
  std::vector<Recipe::Argument> arguments{space_fields(places), indices,
                                          std::vector(strides.begin(), strides.end()), size};
  arguments.insert(arguments.end(), rest);
  recipe.kernel(source, Grid::covering(places.elements()), arguments);
}

/// The indices with none negative, and their sorted order along axis 1, laid out alike.
std::pair<View, View> add_sort(Recipe& recipe, const View& indices, int64_t size) {
  const Shape swap{0, 2, 1};
  const View runs = indices.transposed(swap);
  const View offsets = recipe.scratch({runs.shape, DType::i64});
  recipe.map({runs, number_view(size)}, {offsets}, [](std::span<const Expr> v) {
    const Expr index = v[0].convert(DType::i64);
    return std::vector{index.below(0).select(index + v[1], index)};
  });
  const View order = recipe.scratch(offsets.type());
  recipe.add({.op = &def_of(Op::argsort),
              .attrs = SortAttrs{.count = runs.shape[-1], .descending = false},
              .inputs = {offsets},
              .outputs = {order}});
  return {offsets.transposed(swap), order};
}

}  // namespace

Launch prepare_gather(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  const View x = recipe.input(0);
  const View indices = recipe.input(1);
  const View out = recipe.output(0);
  add_check(recipe, indices, std::get<IndexAttrs>(step.attrs).kind, x.shape[1]);
  const int64_t width = indices.shape[2] == 1 ? pack_width(recipe.target(), {x, out}) : 1;
  add_lookup(recipe, instance_of("Gather", concat("Pack<u8, ", width * size_of(x.dtype), '>'), indices.dtype),
             out.shape.with(2, out.shape[2] / width), indices, x.shape[1], {x, out});
  return recipe.finish();
}

Launch prepare_scatter(const Step& step, const Target& target) {
  const bool adds = step.op->id == Op::scatter_add;
  Recipe recipe(step, target);
  View indices = recipe.input(1);
  const View updates = recipe.input(2);
  const View x = recipe.output(0);
  const int64_t size = x.shape[1];
  if (adds) add_check(recipe, indices, std::get<IndexAttrs>(step.attrs).kind, size);
  if (updates.shape.elements() == 0) return recipe.finish();

  // Integers add up to the same in any order, and signed ones just as unsigned ones do.
  if (adds && !(target.options.deterministic && is_floating(x.dtype))) {
    const std::string type = is_floating(x.dtype) ? device_type(x.dtype) : concat('u', 8 * size_of(x.dtype));
    add_lookup(recipe, instance_of("ScatterAdd", type, indices.dtype), updates.shape, indices, size,
               {updates, x});
    return recipe.finish();
  }
  Recipe::Argument order = int64_t{0};
  if (indices.shape[1] > 1) std::tie(indices, order) = add_sort(recipe, indices, size);
  add_lookup(recipe,
             instance_of("ScatterInOrder", device_type(x.dtype), indices.dtype, adds ? "Sum" : "Replace"),
             updates.shape, indices, size, {updates, x, order});
  return recipe.finish();
}

Launch prepare_check_indices(const Step& step, const Target& target) {
  const auto [kind, size] = std::get<BoundAttrs>(step.attrs);
  Recipe recipe(step, target);
  add_check(recipe, recipe.input(0), kind, size);
  recipe.copy(recipe.input(0), recipe.output(0));
  return recipe.finish();
}

}  // namespace weft::detail::cuda
