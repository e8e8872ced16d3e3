#include <weft/backends/cuda/cudnn/attention_graph.h>
#include <weft/backends/cuda/cudnn/engines.h>
#include <weft/core/error.h>

#include <gmock/gmock.h>

#include <span>

#include "backends/cuda/double/fixture.h"

// Uses of cuDNN with a planted fault.
namespace weft::test::gpu {
namespace {

using namespace detail::cuda;
using namespace detail::cuda::cudnn;
using detail::View;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

View dense(const Shape& shape, DType dtype = DType::f32) { return View::dense(0, {shape, dtype}); }

class CudnnFault : public OnDouble {
 protected:
  /// Of a row of 4 by a window of 2.
  Launch convolution(int64_t pad_after) {
    OperationGraph graph(target_);
    const Value x = graph.operand(dense({1, 1, 1, 4}));
    const Value weight = graph.operand(dense({1, 1, 1, 2}));
    const Value y = graph.operand(dense({1, 1, 1, 3 + pad_after}));
    graph.convolution(detail::Op::conv, {{1, 4}, {1, 2}, {1, 1}, {1, 1}, {0, 0}, {0, pad_after}}, x, weight,
                      y);
    return prepare_graph(graph, {.workspace_bytes = 0}).value();
  }

  /// The backward pass for 4 queries and 8 keys. Nothing if the double refuses it.
  std::optional<Launch> attention_backward(const View& heads, int64_t bias_rows = 4) {
    const View query = heads.part(2, 0, 4);
    const View statistic = dense({1, 1, 4, 1});
    OperationGraph graph(target_);
    add_attention_backward(graph,
                           {query, heads, heads, query, dense({1, 1, 1, 1}), statistic,
                            dense({1, 1, bias_rows, 8}, heads.dtype)},
                           {query, query, heads, heads, statistic});
    try {
      return prepare_graph(graph, {});
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::string reports_of(const Launch& launch, const std::vector<float*>& tensors,
                         float* workspace = nullptr) {
    std::vector<std::byte*> operands;
    operands.reserve(tensors.size());
    for (float* tensor : tensors) operands.push_back(reinterpret_cast<std::byte*>(tensor));
    launch.queue({gpu_.stream(), operands, reinterpret_cast<std::byte*>(workspace)});
    table.cudaStreamSynchronize(gpu_.stream());
    return reports.take();
  }

  float* room_for(size_t count) { return on_device(std::vector<float>(count)); }

 private:
  Gpu gpu_{0};
  KernelBatch kernels_{gpu_};
  Target target_{gpu_, kernels_, {}, {kVectorBytes}};
};

TEST_F(CudnnFault, BadConvolutions) {
  float* x = on_device<float>({1, 2, 3, 4});
  float* weight = on_device<float>({10, 1});
  float* y = room_for(4);
  const Launch launch = convolution(0);
  EXPECT_EQ(reports_of(launch, {x, weight, y}), "");
  EXPECT_THAT(std::span(y, 3), ElementsAre(12, 23, 34));

  EXPECT_THAT(reports_of(launch, {x, weight, y + 1}), HasSubstr("not aligned to 16"));
  EXPECT_THAT(reports_of(launch, {x, weight, room_for(2)}), HasSubstr("needs 12 bytes"));
  EXPECT_THAT(reports_of(launch, {x, weight, x}), HasSubstr("overlaps tensor"));
  EXPECT_THAT(reports_of(convolution(1), {x, weight, y}), HasSubstr("uneven padding"));
}

TEST_F(CudnnFault, BadAttention) {
  const auto refusal = [&](const View& heads, int64_t bias_rows = 4) {
    EXPECT_FALSE(attention_backward(heads, bias_rows));
    return reports.take();
  };
  const View heads = dense({1, 1, 8, 16}, DType::bf16);
  EXPECT_THAT(refusal(dense(heads.shape)), HasSubstr("needs bf16 or f16"));
  EXPECT_THAT(refusal(heads.part(3, 0, 12)), HasSubstr("a multiple of 8"));
  EXPECT_THAT(refusal(heads.part(3, 4, 8)), HasSubstr("16-byte alignment"));
  EXPECT_THAT(refusal(dense({1, 1, 8, 20}, DType::bf16).part(3, 0, 16)),
              HasSubstr("every head must be aligned"));
  EXPECT_THAT(refusal(heads, 1), HasSubstr("an element for each query and key"));

  const Launch launch = attention_backward(heads).value();
  std::vector<float*> tensors(12);
  for (float*& tensor : tensors) tensor = room_for(64);
  EXPECT_EQ(reports_of(launch, tensors, room_for(256)), "");
  EXPECT_THAT(reports_of(launch, tensors, room_for(4)), HasSubstr("the workspace needs"));
}

}  // namespace
}  // namespace weft::test::gpu
