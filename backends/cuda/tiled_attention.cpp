#include <weft/backends/cuda/attention.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/backends/cuda/tiled_attention.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

// As in device/tiles.cuh.
constexpr int64_t kBlockRows = 128;
constexpr int64_t kQuad = 4;
constexpr int64_t kDepthStep = 32;

constexpr int kFirstArchitectureWithTf32 = 80;
/// A warp keeps up to four strips in registers, and wider ones do not fit.
constexpr int64_t kMostWidth = 64;
/// The kernels add positions in 32 bits.
constexpr int64_t kMostPositions = int64_t{1} << 29;

using Arguments = std::vector<Recipe::Argument>;

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Tiled {
 public:
  Tiled(const Step& step, const Target& target, size_t first_input)
      : recipe_(step, target),
        inputs_(recipe_.operands().first(step.inputs.size()).subspan(first_input)),
        shared_(input_fields(std::get<AttentionAttrs>(step.attrs).causal)) {}

  Launch forward() {
    add_kernel("TiledAttention", inputs_[0], heads(recipe_.output(0)) + Arguments{recipe_.output(1)});
    return recipe_.finish();
  }

  Launch backward() {
    const Shape& shape = inputs_[0].shape;
    const Arguments notes =
        heads(recipe_.scratch({{shape[0], shape[2], shape[1], kQuad}, DType::f32}).transposed({0, 2, 1, 3}));
    const Arguments cotangent = heads(recipe_.input(0));
    add_kernel(
        "TiledQueryGradient", inputs_[0],
        cotangent + heads(recipe_.input(1)) + Arguments{recipe_.input(2)} + notes + heads(recipe_.output(0)));
    add_kernel("TiledKeyValueGradient", inputs_[1],
               cotangent + notes + heads(recipe_.output(1)) + heads(recipe_.output(2)));
    return recipe_.finish();
  }

 private:
  /// The fields of a `Heads`. An input that does not lie in aligned quads is copied.
  Arguments heads(View view) {
    const auto is_whole = [&](int axis) { return view.shape[axis] == 1 || view.strides[axis] % kQuad == 0; };
    if (view.strides[3] != 1 || !is_whole(0) || !is_whole(1) || !is_whole(2) ||
        recipe_.target().alignment_of(view) < kQuad * size_of(view.dtype)) {
      const View copy = recipe_.scratch(view.type());
      recipe_.copy(std::exchange(view, copy), copy);
    }
    return {view, std::vector{view.strides[0], view.strides[1], view.strides[2], view.shape[1], view.shape[2],
                              view.shape[3]}};
  }

  bool has_mask() const { return inputs_.size() > 4; }

  /// Those of an `AttentionInputs`.
  Arguments input_fields(bool causal) {
    const Shape& q = inputs_[0].shape;
    const Shape& k = inputs_[1].shape;
    Arguments fields;
    for (const View& input : inputs_.first(3)) fields = fields + heads(input);
    const Shape strides =
        has_mask() ? inputs_[4].broadcast({q[0], q[2], q[1], k[1]}).strides : Shape{0, 0, 0, 0};
    return fields + Arguments{inputs_[3],
                              has_mask() ? Recipe::Argument(inputs_[4]) : int64_t{0},
                              std::vector(strides.begin(), strides.end()),
                              q[0],
                              q[2] / k[2],
                              causal ? k[1] - q[1] : k[1]};
  }

  /// Its blocks share out the rows of `own`.
  void add_kernel(std::string_view name, const View& own, const Arguments& rest) {
    const int64_t depth =
        divide_up(std::max(inputs_[0].shape[3], inputs_[2].shape[3]), kDepthStep) * kDepthStep;
    const bool is_exact = own.dtype == DType::f32 && !recipe_.target().options.tf32;
    recipe_.kernel(
        instance_of(name, own.dtype, depth, is_exact, has_mask() ? device_type(inputs_[4].dtype) : "NoMask"),
        {own.shape[0] * own.shape[2] * divide_up(own.shape[1], kBlockRows)}, shared_ + rest);
  }

  Recipe recipe_;
  std::span<const View> inputs_;  // q, k, v, the scale and perhaps a mask
  Arguments shared_;
};

}  // namespace

std::optional<Launch> prepare_tiled_attention(const Step& step, const Target& target) {
  const bool is_forward = step.op->id == Op::attention;
  const size_t first_input = is_forward ? 0 : kSavedForBackward;
  const auto fits = [](const View& view) {
    return view.dtype != DType::f64 && view.shape.elements() > 0 && view.shape[1] <= kMostPositions &&
           view.shape[3] % kQuad == 0 && view.shape[3] <= kMostWidth;
  };
  const auto is_aligned = [&](const View& view) { return target.alignment_of(view) == kVectorBytes; };
  if (target.gpu.architecture() < kFirstArchitectureWithTf32 ||
      !std::ranges::all_of(std::span(step.inputs).subspan(first_input, 3), fits) ||
      !std::ranges::all_of(step.outputs, is_aligned)) {
    return std::nullopt;
  }
  Tiled tiled(step, target, first_input);
  return is_forward ? tiled.forward() : tiled.backward();
}

}  // namespace weft::detail::cuda
