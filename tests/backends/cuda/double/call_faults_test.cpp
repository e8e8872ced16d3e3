#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <cmath>
#include <functional>
#include <span>

#include "backends/cuda/double/fixture.h"

// Vendors' calls with a planted fault.
namespace weft::test::gpu {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(BrokenRule, FailsTheCallAndTheTest) {
  cudaError_t status = cudaSuccess;
  EXPECT_NONFATAL_FAILURE(status = detail::cuda::vendor().cudaStreamSynchronize(nullptr),
                          "legacy default stream");
  EXPECT_NE(status, cudaSuccess);
  EXPECT_EQ(detail::cuda::vendor().cudaGetLastError(), status);
}

using RuntimeFault = OnDouble;

TEST_F(RuntimeFault, HostBufferReusedBeforeTheCopyRuns) {
  void* pinned = nullptr;
  cudaEvent_t copied = nullptr;
  table.cudaHostAlloc(&pinned, sizeof(int), cudaHostAllocDefault);
  table.cudaEventCreateWithFlags(&copied, cudaEventDisableTiming);
  int* device = on_device<int>({0, 0});
  const auto send = [&](int value, int* to) {
    *static_cast<int*>(pinned) = value;
    table.cudaMemcpyAsync(to, pinned, sizeof(int), cudaMemcpyHostToDevice, stream);
  };
  send(1, device);
  send(2, device + 1);
  EXPECT_EQ(reports_after_waiting(), "");
  EXPECT_THAT(std::span(device, 2), ElementsAre(2, 2));

  send(3, device);
  table.cudaEventRecord(copied, stream);
  table.cudaEventSynchronize(copied);
  send(4, device + 1);
  EXPECT_THAT(std::span(device, 2), ElementsAre(3, 2));
  EXPECT_EQ(reports_after_waiting(), "");
}

TEST_F(RuntimeFault, BadCopies) {
  int* device = on_device<int>({1, 2, 3, 4});
  int pageable = 0;
  const auto copy = [&](void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    table.cudaMemcpyAsync(to, from, bytes, kind, stream);
    return reports_after_waiting();
  };
  EXPECT_EQ(copy(device + 2, device, 8, cudaMemcpyDeviceToDevice), "");
  EXPECT_THAT(copy(device + 3, device, 8, cudaMemcpyDeviceToDevice), HasSubstr("dst needs 8 bytes"));
  EXPECT_THAT(copy(device + 1, device, 8, cudaMemcpyDeviceToDevice), HasSubstr("overlap"));
  EXPECT_THAT(copy(&pageable, device, 4, cudaMemcpyDeviceToDevice), HasSubstr("dst is not in device memory"));
  EXPECT_THAT(copy(&pageable, device, 4, cudaMemcpyDeviceToHost), HasSubstr("pinned"));
}

TEST_F(RuntimeFault, WhatCaptureForbids) {
  void* address = nullptr;
  int* device = on_device<int>({1});
  for (const auto& call : std::initializer_list<std::function<cudaError_t()>>{
           [&] { return table.cudaStreamSynchronize(stream); }, [&] { return table.cudaMalloc(&address, 4); },
           [&] { return table.cudaFree(device); }, [&] { return table.cudaHostAlloc(&address, 4, 0); }}) {
    cudaGraph_t graph = nullptr;
    table.cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    EXPECT_NE(call(), cudaSuccess);
    EXPECT_EQ(table.cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    EXPECT_THAT(reports.take(), HasSubstr("while a stream is being captured"));
  }
}

TEST_F(RuntimeFault, GraphThatOutlivesItsMemory) {
  int* device = on_device<int>({7});
  cudaGraph_t recording = nullptr;
  cudaGraphExec_t graph = nullptr;
  table.cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  table.cudaMemsetAsync(device, 0, sizeof(int), stream);
  table.cudaStreamEndCapture(stream, &recording);
  table.cudaGraphInstantiate(&graph, recording, 0);
  EXPECT_EQ(reports_after_waiting(), "");
  EXPECT_EQ(*device, 7) << "capturing runs nothing";

  table.cudaGraphLaunch(graph, stream);
  EXPECT_EQ(reports_after_waiting(), "");
  EXPECT_EQ(*device, 0);

  table.cudaFree(device);
  table.cudaGraphLaunch(graph, stream);
  EXPECT_THAT(reports_after_waiting(), HasSubstr("not in device memory"));

  table.cudaGraphExecDestroy(graph);
  table.cudaGraphLaunch(graph, stream);
  EXPECT_THAT(reports.take(), HasSubstr("has been destroyed"));
}

/// D [2, 2] = A [2, 3] B [3, 2], until a test spoils one of the fields.
class ProductFault : public OnDouble {
 protected:
  std::string multiply() {
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDescOpaque_t operation{};
    cublasLtMatmulPreferenceOpaque_t preference{};
    std::array<cublasLtMatrixLayoutOpaque_t, 3> layouts{};
    auto& [of_a, of_b, of_d] = layouts;
    table.cublasLtCreate(&handle);
    cublasLtMatmulDescInit(&operation, compute, CUDA_R_32F);
    cublasLtMatrixLayoutInit(&of_a, CUDA_R_32F, 2, 3, a_leading);
    cublasLtMatrixLayoutInit(&of_b, CUDA_R_32F, b_rows, 2, 3);
    cublasLtMatrixLayoutInit(&of_d, CUDA_R_32F, 2, 2, 2);
    cublasLtMatmulPreferenceInit(&preference);
    cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &kWorkspaceBytes, sizeof(kWorkspaceBytes));
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    table.cublasLtMatmulAlgoGetHeuristic(handle, &operation, &of_a, &of_b, &of_d, &of_d, &preference, 1,
                                         &choice, &found);
    if (found > 0) {
      table.cublasLtMatmul(handle, &operation, alpha, a, &of_a, b, &of_b, &kZero, d, &of_d, d, &of_d,
                           &choice.algo, workspace, workspace_bytes, stream);
    }
    return reports_after_waiting();
  }

  static constexpr uint64_t kWorkspaceBytes = 512;
  static constexpr float kOne = 1;
  static constexpr float kZero = 0;

  float* a = on_device<float>({1, 2, 3, 4, 5, 6, 0});
  float* b = on_device<float>({1, 0, 10, 0, 1 + 0x1p-12F, 0});
  float* d = on_device<float>({NAN, NAN, NAN, NAN});
  char* workspace = on_device(std::vector<char>(2 * kWorkspaceBytes));
  size_t workspace_bytes = kWorkspaceBytes;
  const float* alpha = &kOne;
  int64_t a_leading = 2;
  int64_t b_rows = 3;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
};

TEST_F(ProductFault, NoneGivesTheColumnMajorProduct) {
  EXPECT_EQ(multiply(), "");
  EXPECT_THAT(std::span(d, 4), ElementsAre(51, 62, 3 + 0x3p-12, 4 + 0x4p-12));
}

TEST_F(ProductFault, Tf32) {
  compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  EXPECT_EQ(multiply(), "");
  EXPECT_THAT(std::span(d, 4), ElementsAre(51, 62, 3, 4));
}

TEST_F(ProductFault, LeadingDimension) {
  a_leading = 1;
  EXPECT_THAT(multiply(), HasSubstr("the leading dimension of A is 1"));
  a_leading = 3;  // as if it were row-major
  EXPECT_THAT(multiply(), HasSubstr("A needs 32 bytes"));
}

TEST_F(ProductFault, Shapes) {
  b_rows = 2;
  EXPECT_THAT(multiply(), HasSubstr("2 by 3 times 2 by 2"));
}

TEST_F(ProductFault, ComputeType) {
  compute = CUBLAS_COMPUTE_64F;
  EXPECT_THAT(multiply(), HasSubstr("not a supported combination"));
}

TEST_F(ProductFault, AlignmentBelowWhatTheHeuristicsAssume) {
  ++a;
  EXPECT_THAT(multiply(), HasSubstr("A is not aligned to 256 bytes"));
}

TEST_F(ProductFault, Workspace) {
  workspace += 16;
  EXPECT_THAT(multiply(), HasSubstr("the workspace is not aligned to 256 bytes"));
  --workspace_bytes;
  EXPECT_THAT(multiply(), HasSubstr("the workspace is smaller"));
}

TEST_F(ProductFault, ResultOverAFactor) {
  d = b;
  EXPECT_THAT(multiply(), HasSubstr("D overlaps B"));
}

TEST_F(ProductFault, ScalarOnTheDevice) {
  alpha = a;
  EXPECT_THAT(multiply(), HasSubstr("alpha is not in host memory"));
}

class SolverFault : public OnDouble {
 protected:
  SolverFault() {
    table.cusolverDnCreate(&handle);
    table.cusolverDnSetStream(handle, stream);
  }

  void factor(double** list) {
    table.cusolverDnDpotrfBatched(handle, CUBLAS_FILL_MODE_LOWER, 2, list, 2, info, 1);
  }

  cusolverDnHandle_t handle = nullptr;
  double* a = on_device<double>({4, 2, 0, 10});
  int* info = on_device<int>({-1});
};

TEST_F(SolverFault, NoneGivesOneTriangle) {
  factor(on_device(std::vector{a}));
  EXPECT_EQ(reports_after_waiting(), "");
  EXPECT_THAT(std::span(a, 4), ElementsAre(2, 1, ::testing::IsNan(), 3));
  EXPECT_EQ(*info, 0);
}

TEST_F(SolverFault, ListOnTheHost) {
  factor(&a);
  EXPECT_THAT(reports_after_waiting(), HasSubstr("a list of matrices is not in device memory"));
}

TEST_F(SolverFault, NoStream) {
  table.cusolverDnCreate(&handle);
  factor(on_device(std::vector{a}));
  EXPECT_THAT(reports.take(), HasSubstr("legacy default stream"));
}

TEST_F(SolverFault, Capture) {
  double** list = on_device(std::vector{a});
  cudaGraph_t graph = nullptr;
  table.cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  factor(list);
  table.cudaStreamEndCapture(stream, &graph);
  EXPECT_THAT(reports.take(), HasSubstr("while a stream is being captured"));
}

TEST_F(SolverFault, WorkspaceForOtherSizes) {
  int work = 0;
  table.cusolverDnDorgqr_bufferSize(handle, 2, 1, 1, a, 2, a, &work);
  table.cusolverDnDorgqr(handle, 2, 2, 2, a, 2, on_device<double>({0, 0}),
                         on_device(std::vector<double>(work)), work, info);
  EXPECT_THAT(reports.take(), HasSubstr("the workspace is smaller than bufferSize gave"));
}

}  // namespace
}  // namespace weft::test::gpu
