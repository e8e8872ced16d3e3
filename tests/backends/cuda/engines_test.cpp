#include <weft/backends/cuda/convolution.h>
#include <weft/backends/cuda/fused_attention.h>
#include <weft/core/ir/trace.h>
#include <weft/graph/module/abstract.h>
#include <weft/graph/transforms/grad.h>
#include <weft/models/unet.h>

#include "backends/cuda/double/double.h"
#include "backends/cuda/on_gpu.h"

// How cuDNN's engines are chosen. Under the double it is the real cuDNN that ranks and plans them, for an
// H100.
namespace weft::test {
namespace {

using namespace detail;

constexpr int64_t kMiB = int64_t{1} << 20;

/// Of the forward and backward passes of the base-64 UNet.
std::vector<Step> unet_convolutions(int64_t side, DType dtype) {
  const auto model = abstract([] { return models::UNet({.in_channels = 3, .base_width = 64}, Rngs(0)); });
  Trace trace(Trace::Kind::staged);
  const Tensor images = trace.add_input({{2, side, side, 3}, f32}, default_device());
  grad(model, [&] { return sum(model(images)); });

  std::vector<Step> steps;
  for (const Node& node : trace.graph().nodes) {
    if (!std::holds_alternative<ConvAttrs>(node.attrs)) continue;
    const auto view_of = [&](ValueId value) {
      return View::dense(0, {trace.graph().values[value].shape, dtype});
    };
    Step& step =
        steps.emplace_back(Step{.op = node.op, .attrs = node.attrs, .outputs = {view_of(node.first_output)}});
    for (const ValueId input : node.inputs) step.inputs.push_back(view_of(input));
  }
  return steps;
}

/// For preparing steps on buffer 0. Nothing is compiled or allocated.
struct Planner {
  static cuda::Gpu& own_gpu() {
    static auto& device = *new cuda::Gpu(0);
    return device;
  }

  CudaOptions options;
  std::unique_lock<std::recursive_mutex> locked = own_gpu().lock();
  cuda::KernelBatch kernels{own_gpu()};
  cuda::Target target{own_gpu(), kernels, options, {cuda::kVectorBytes}};
};

/// The most that any of their engines asks for.
int64_t largest_workspace(const std::vector<Step>& steps, const CudaOptions& options) {
  Planner planner{options};
  int64_t largest = 0;
  for (const Step& step : steps) {
    // The rest of the launch's workspace holds the weight, with its channels last.
    const View& weight = step.op->id == Op::conv_weight_gradient ? step.outputs[0] : step.inputs[1];
    const cuda::Launch launch = cuda::prepare_convolution(step, planner.target);
    largest = std::max(largest, launch.workspace_bytes - cuda::aligned_size(weight.type().bytes()));
  }
  return largest;
}

TEST(Engines, AreFoundUnderTheCapForEveryConvolutionOfALargeUNet) {
  for (const DType dtype : {f32, bf16, f16}) {
    const std::vector<Step> steps = unet_convolutions(1000, dtype);
    ASSERT_EQ(steps.size(), 23 * 3 - 1) << "every layer in three directions, but for the images' gradient";
    for (const CudaOptions& options : {CudaOptions{}, {.tf32 = true}, {.deterministic = true}})
      EXPECT_LE(largest_workspace(steps, options), options.workspace_bytes) << dtype;
  }
}

TEST(Engines, ThatNeedMoreThanTheCapArePassedOver) {
  const std::vector<Step> steps = unet_convolutions(1000, f32);
  EXPECT_GT(largest_workspace(steps, {}), 64 * kMiB);
  EXPECT_LE(largest_workspace(steps, {.workspace_bytes = 64 * kMiB}), 64 * kMiB);
}

TEST(Engines, ThatAreBestTakeHalfTheBatchAtATimeToFitTheCap) {
  const std::vector<Step> steps = unet_convolutions(1000, f32);
  const std::vector<Step> widest{*std::ranges::find_if(steps, [](const Step& step) {
    return step.op->id == Op::conv && step.inputs[0].shape == Shape{2, 1000, 1000, 128};
  })};
  const int64_t whole = largest_workspace(widest, {.workspace_bytes = 8192 * kMiB});
  ASSERT_GT(whole, CudaOptions().workspace_bytes);
  EXPECT_NEAR(largest_workspace(widest, {}), static_cast<double>(whole) / 2, kMiB);
}

TEST(Engines, AreChosenWithNoTrialsAtTenSizes) {
  const int64_t runs = gpu::call_count("cudnnBackendExecute");
  for (int64_t side = 100; side < 300; side += 20)
    EXPECT_LE(largest_workspace(unet_convolutions(side, f32), {.workspace_bytes = 32 * kMiB}), 32 * kMiB);
  EXPECT_EQ(gpu::call_count("cudnnBackendExecute"), runs);
}

TEST(Engines, AreChosenOnceForEqualLayers) {
  const std::vector<Step> steps = unet_convolutions(64, bf16);
  largest_workspace(steps, {});
  const int64_t queries = gpu::call_count("cudnnBackendGetAttribute");
  largest_workspace(steps, {});
  EXPECT_EQ(gpu::call_count("cudnnBackendGetAttribute"), queries);
}

TEST(Engines, AreNotTimedInDeterministicMode) {
  const int64_t runs = gpu::call_count("cudnnBackendExecute");
  largest_workspace(unet_convolutions(16, f32), {.deterministic = true, .tune = true});
  EXPECT_EQ(gpu::call_count("cudnnBackendExecute"), runs);
}

TEST(Engines, AreFoundEvenWithNoWorkspace) {
  EXPECT_EQ(largest_workspace(unet_convolutions(1000, bf16), {.workspace_bytes = 0}), 0);
}

TEST(Engines, AreAnErrorIfNoneFits) {
  // For these, some engine fits any cap that a user can set.
  EXPECT_ERROR(largest_workspace(unet_convolutions(16, f32), {.workspace_bytes = -1}),
               "conv: cuDNN has no engine", "f32[2, 16, 16, 3] and f32[64, 3, 3, 3]", "within -1 bytes",
               "CudaOptions::workspace_bytes");
}

/// How many of attention's two passes cuDNN is given.
int fused_passes(const TensorType& query, int64_t keys, bool causal, const CudaOptions& options = {}) {
  const View q = View::dense(0, query);
  const View k = View::dense(0, {query.shape.with(1, keys), query.dtype});
  const View scale = View::dense(0, {{}, f32});
  const View logsumexp = View::dense(0, {{query.shape[0], query.shape[2], 2, query.shape[1]}, f32});
  Planner planner{options};
  const auto is_fused = [&](Op op, const std::vector<View>& inputs, const std::vector<View>& outputs) {
    const Step step{.op = &def_of(op), .attrs = AttentionAttrs{causal}, .inputs = inputs, .outputs = outputs};
    return cuda::prepare_fused_attention(step, planner.target) ? 1 : 0;
  };
  return is_fused(Op::attention, {q, k, k, scale}, {q, logsumexp}) +
         is_fused(Op::attention_backward, {q, q, logsumexp, q, k, k, scale}, {q, k, k});
}

TEST(Engines, TakeAttentionOnlyWhereItIsSupported) {
  const Shape query{8, 1024, 12, 64};
  EXPECT_EQ(fused_passes({query, bf16}, 1024, true), 2);
  EXPECT_EQ(fused_passes({query, f16}, 1000, false), 2);
  EXPECT_EQ(fused_passes({query, bf16}, 1024, true, {.deterministic = true}), 2);
  EXPECT_EQ(fused_passes({query, bf16}, 1024, true, {.deterministic = true, .workspace_bytes = 0}), 0);
  EXPECT_EQ(fused_passes({query, f32}, 1024, true, {.tf32 = true}), 0);
  EXPECT_EQ(fused_passes({query.with(3, 60), bf16}, 1024, true), 0);
  EXPECT_EQ(fused_passes({query.with(3, 264), bf16}, 1024, true), 0);
  EXPECT_EQ(fused_passes({query, bf16}, 1000, true), 0) << "the first queries see no key";
}

TEST(Engines, AreNotGivenTheBackwardPassesThatCanOverflow) {
  EXPECT_EQ(fused_passes({{8, 192, 12, 64}, bf16}, 192, false), 1);
  EXPECT_EQ(fused_passes({{8, 192, 12, 64}, bf16}, 192, true), 2);
  EXPECT_EQ(fused_passes({{8, 1, 12, 64}, bf16}, 128, true), 1);
}

}  // namespace
}  // namespace weft::test
