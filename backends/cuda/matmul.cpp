#include <weft/backends/cuda/cublas_product.h>
#include <weft/backends/cuda/matmul.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/core/error.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// Tensor cores run several times slower on rows that do not start on 16 bytes. Copying such an operand pays
/// once each of its elements is used about this often.
constexpr int64_t kUsesToRepayCopy = 256;

View swapped(View view) {
  std::swap(view.shape[-1], view.shape[-2]);
  std::swap(view.strides[-1], view.strides[-2]);
  return view;
}

bool has_aligned_rows(const View& view, const Target& target) {
  const auto is_aligned = [&](int axis) {
    return view.is_contiguous(axis) || view.strides[axis] * size_of(view.dtype) % kVectorBytes == 0;
  };
  return target.alignment_of(view) == kVectorBytes && is_aligned(0) && is_aligned(1) && is_aligned(2);
}

/// Scratch memory for `like`, with aligned rows. It lies by columns if `like` does, so that copying is quick.
View aligned_scratch(Recipe& recipe, const View& like) {
  if (!like.is_contiguous(-1) && like.is_contiguous(-2))
    return swapped(aligned_scratch(recipe, swapped(like)));
  const int64_t step = kVectorBytes / size_of(like.dtype);
  const int64_t columns = like.shape[-1];
  return recipe.scratch({like.shape.with(-1, divide_up(columns, step) * step), like.dtype})
      .part(like.shape.rank() - 1, 0, columns);
}

/// `view`, broadcast over `batch`, as [matrices, rows, columns].
View as_one_batch(Recipe& recipe, const View& view, const Shape& batch) {
  const View all = view.broadcast(batch.followed_by(view.shape.slice(-2)));
  const Shape shape{batch.elements(), view.shape[-2], view.shape[-1]};
  if (const auto merged = all.reshaped(shape)) return *merged;
  const View copy = aligned_scratch(recipe, all);
  recipe.copy(all, copy);
  return *copy.reshaped(shape);
}

/// Products that share `b` are one product of more rows, if the strides allow.
void fold_batch(View& a, View& b, View& to) {
  if (b.strides[0] != 0) return;
  const int64_t rows = a.shape[0] * a.shape[1];
  const auto all_of_a = a.reshaped({1, rows, a.shape[2]});
  const auto all_of_result = to.reshaped({1, rows, to.shape[2]});
  if (!all_of_a || !all_of_result) return;
  a = *all_of_a;
  b = b.part(0, 0, 1);
  to = *all_of_result;
}

void add_with_bias(Recipe& recipe, const View& product, const View& bias, const View& to) {
  recipe.map({product, bias}, {to}, [](std::span<const Expr> v) { return std::vector{v[0] + v[1]}; });
}

/// cuBLAS has no general product of integers.
void add_integer_product(Recipe& recipe, const View& a, const View& b, const View* bias, const View& to) {
  const int64_t batch = to.shape[0], m = to.shape[1], n = to.shape[2], k = a.shape[2];
  const View sums = recipe.scratch({{batch, m, 1, n}, loaded_type(to.dtype)});
  recipe.map_and_sum({batch, m, k, n}, {*a.reshaped({batch, m, k, 1}), *b.reshaped({batch, 1, k, n})}, {sums},
                     [](std::span<const Expr> v) { return std::vector{v[0] * v[1]}; });
  const View product = *sums.reshaped(to.shape);
  bias != nullptr ? add_with_bias(recipe, product, *bias, to) : recipe.copy(product, to);
}

void add_float_product(Recipe& recipe, View a, View b, const View* bias, const View& to) {
  const Target& target = recipe.target();
  const bool on_tensor_cores = size_of(a.dtype) == 2 || (a.dtype == DType::f32 && target.options.tf32);
  const bool wants_alignment =
      on_tensor_cores && std::min({a.shape[1], a.shape[2], b.shape[2]}) >= kUsesToRepayCopy;
  const auto is_usable = [&](const View& view) {
    return is_plain_matrix(view) && (!wants_alignment || has_aligned_rows(view, target));
  };
  for (View* operand : {&a, &b}) {
    if (is_usable(*operand)) continue;
    const View copy = aligned_scratch(recipe, *operand);
    recipe.copy(std::exchange(*operand, copy), copy);
  }

  View product = is_usable(to) ? to : aligned_scratch(recipe, to);
  if (const auto launch = bias != nullptr ? prepare_product(a, b, product, bias, target) : std::nullopt) {
    recipe.add(*launch, {a, b, product, *bias});
    bias = nullptr;
  } else {
    // The sum is rounded once, after the bias has joined it.
    if (bias != nullptr && size_of(to.dtype) == 2) product = recipe.scratch({to.shape, DType::f32});
    const auto plain = prepare_product(a, b, product, nullptr, target);
    if (!plain)
      fail("matmul: cuBLASLt has no kernel for ", a.type(), " times ", b.type(), " on ", target.gpu.name());
    recipe.add(*plain, {a, b, product});
  }
  if (bias != nullptr) {
    add_with_bias(recipe, product, *bias, to);
  } else if (product != to) {
    recipe.copy(product, to);
  }
}

}  // namespace

Launch prepare_matmul(const Step& step, const Target& target) {
  const auto [transpose_a, transpose_b] = std::get<MatmulAttrs>(step.attrs);
  Recipe recipe(step, target);
  View a = transpose_a ? swapped(recipe.input(0)) : recipe.input(0);
  View b = transpose_b ? swapped(recipe.input(1)) : recipe.input(1);
  const View* bias = step.inputs.size() > 2 ? &recipe.operands()[2] : nullptr;
  View to = recipe.output(0);
  if (to.shape.elements() == 0 || a.shape[-1] == 0) {
    bias != nullptr ? recipe.copy(*bias, to) : recipe.fill(to, 0);
    return recipe.finish();
  }

  const Shape batch = to.shape.slice(0, -2);
  a = as_one_batch(recipe, a, batch);
  b = as_one_batch(recipe, b, batch);
  to = to.reshaped({batch.elements(), to.shape[-2], to.shape[-1]}).value();
  fold_batch(a, b, to);
  is_floating(a.dtype) ? add_float_product(recipe, a, b, bias, to)
                       : add_integer_product(recipe, a, b, bias, to);
  return recipe.finish();
}

}  // namespace weft::detail::cuda
