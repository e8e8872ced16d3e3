#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/backends/cuda/rows.h>
#include <weft/graph/compiler/kernel_math.h>

namespace weft::detail::cuda {
namespace {

/// Adds one of the kernels in device/rows.cuh. It reads `packed` along their rows, the first of which gives
/// its type and shape. Its fields are `before`, the shape, and `after`.
template <class Option>
void add_row_kernel(Recipe& recipe, std::string_view name, const Option& option, std::span<const View> packed,
                    std::span<const View> before, const std::vector<int64_t>& after = {}) {
  const View& x = packed.front();
  if (x.shape.elements() == 0) return;
  const int64_t width = pack_width(recipe.target(), packed);
  const RowLayout rows(x.shape, width, recipe.target().gpu);
  std::vector<Recipe::Argument> arguments(before.begin(), before.end());
  arguments.insert(arguments.end(), {rows.fields, after});
  recipe.kernel(instance_of(name, x.dtype, width, option), rows.grid, arguments);
}

/// A dense view as [rows, the last axis], or as [rows, 1].
View as_rows(const View& view) {
  return *view.reshaped({view.shape.slice(0, -1).elements(), view.shape[-1]});
}
View as_column(const View& view) { return *view.reshaped({view.shape.elements(), 1}); }

}  // namespace

Launch prepare_softmax(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  add_row_kernel(recipe, step.op->id == Op::softmax ? "Softmax" : "SoftmaxBackward",
                 std::get<SoftmaxAttrs>(step.attrs).logarithm, recipe.operands(), recipe.operands());
  return recipe.finish();
}

Launch prepare_norm(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  const std::array packed{recipe.input(0), recipe.input(1), recipe.input(2), recipe.output(0)};
  add_row_kernel(recipe, "Norm", std::get<NormAttrs>(step.attrs).centered, packed, recipe.operands());
  return recipe.finish();
}

Launch prepare_norm_backward(const Step& step, const Target& target) {
  const auto [centered, affine_gradients] = std::get<NormAttrs>(step.attrs);
  Recipe recipe(step, target);
  const View cotangent = as_rows(recipe.input(0));
  const View x = as_rows(recipe.input(1));
  const View weight = recipe.input(2);
  const View dx = recipe.output(0);
  const View statistics = recipe.scratch({{x.shape[0], 3}, weight.dtype});
  add_row_kernel(recipe, "NormBackward", centered, std::array{x, cotangent, weight, dx},
                 std::array{cotangent, x, weight, recipe.input(3), dx, statistics});
  if (affine_gradients) {
    const auto statistic = [&](int64_t which) { return statistics.part(1, which, 1); };
    recipe.map_and_sum(x.shape, {cotangent, x, statistic(0), statistic(1), statistic(2)},
                       {recipe.output(1), recipe.output(2)}, [](std::span<const Expr> v) {
                         return std::vector{v[0] * ((v[1] - v[2] - v[3]) * v[4]), v[0]};
                       });
  }
  return recipe.finish();
}

Launch prepare_cross_entropy(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  add_row_kernel(recipe, "CrossEntropy", recipe.input(1).dtype, std::array{recipe.input(0)},
                 recipe.operands(),
                 {std::get<CrossEntropyAttrs>(step.attrs).ignore_index,
                  target.gpu.service<Failures>().address(), Failures::code_of(IndexKind::label)});
  return recipe.finish();
}

// With the saved logsumexp, no element needs another.
Launch prepare_cross_entropy_backward(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  const View logits = as_rows(recipe.input(1));
  const auto gradient = [](std::span<const Expr> v) {
    const auto [g, logit, label, smoothing, logsumexp] = std::tie(v[0], v[1], v[2], v[3], v[4]);
    const auto [column, classes, ignored] = std::tie(v[5], v[6], v[7]);
    const Expr zero = g.constant(0);
    const Expr wanted = column.equals(label.convert(DType::i64)).select(g.constant(1) - smoothing, zero) +
                        smoothing / classes.convert(g.type());
    const Expr slope = g * (expand_function(Function::exp, logit - logsumexp) - wanted);
    return std::vector{ignored.equals(label.convert(DType::i64)).select(zero, slope)};
  };
  recipe.map({as_column(recipe.input(0)), logits, as_column(recipe.input(2)), recipe.input(3),
              as_column(recipe.input(4)), counting_view({logits.shape[1]}), number_view(logits.shape[1]),
              number_view(std::get<CrossEntropyAttrs>(step.attrs).ignore_index)},
             {as_rows(recipe.output(0))}, gradient);
  return recipe.finish();
}

}  // namespace weft::detail::cuda
