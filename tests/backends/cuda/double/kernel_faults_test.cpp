#include <weft/backends/cuda/kernels.h>
#include <weft/backends/cuda/nvrtc.h>

#include <gmock/gmock.h>

#include <set>

#include "backends/cuda/double/compilers.h"
#include "backends/cuda/double/fixture.h"

// Kernels with a planted fault, each beside the same kernel without it.
namespace weft::test::gpu {
namespace {

using detail::cuda::kBlockThreads;
using ::testing::HasSubstr;

class PlantedFault : public OnDouble {
 protected:
  /// Runs `body` on `blocks` blocks, with `x` at `address`. `t` is the thread's place in its block.
  std::string run(std::string_view body, const float* address, int64_t blocks = 1) {
    static detail::cuda::Gpu gpu(0);
    detail::cuda::KernelBatch batch(gpu);
    const auto& kernel = batch.request(
        {"planted",
         detail::concat("struct Kernel { f32* x; __device__ void run() const { const int t = threadIdx.x; ",
                        body, " } };\n")},
        1);
    batch.compile();
    kernel.launch(stream, {blocks}, std::array<int64_t, 1>{reinterpret_cast<intptr_t>(address)});
    return reports_after_waiting();
  }

  float* counting() {
    std::vector<float> values(kBlockThreads);
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
    return on_device(values);
  }
};

TEST_F(PlantedFault, MissingBarrier) {
  float* x = counting();
  EXPECT_EQ(run("__shared__ f32 s[256]; s[t] = x[t]; __syncthreads(); x[t] = s[255 - t];", x), "");
  EXPECT_THAT(std::span(x, 2), ::testing::ElementsAre(255, 254));
  EXPECT_THAT(run("__shared__ f32 s[256]; s[t] = 0; __syncthreads(); s[t] = x[t]; x[t] = s[255 - t];", x),
              HasSubstr("no barrier between them"));
}

TEST_F(PlantedFault, MissingBarrierBeforeReuse) {
  const auto with = [&](std::string_view barrier) {
    return run(detail::concat("__shared__ f32 s; if (t == 0) s = 1; __syncthreads(); x[t] = s;", barrier,
                              "__shfl_xor_sync(~0U, t, 1); if (t == 0) s = 2;"),
               counting());
  };
  EXPECT_EQ(with("__syncthreads();"), "");
  EXPECT_THAT(with(""), HasSubstr("no barrier between them"));
}

TEST_F(PlantedFault, SharedMemoryLeftByAnotherBlock) {
  const std::string_view body =
      "__shared__ f32 s[256]; if (blockIdx.x == 0) s[t] = 1; if (s[t] == 2) x[t] = 0;";
  EXPECT_EQ(run(body, counting(), 1), "");
  EXPECT_THAT(run(body, counting(), 2), HasSubstr("shared memory that its block has not written"));
}

TEST_F(PlantedFault, DivergentBarrier) {
  EXPECT_THAT(run("if (t < 100) __syncthreads();", counting()), HasSubstr("only 100 threads of a block"));
  EXPECT_THAT(run("if (t < 128) { __syncthreads(); x[t] = 1; } else { __syncthreads(); }", counting()),
              HasSubstr("only 128 threads of a block"));
}

TEST_F(PlantedFault, DivergentShuffle) {
  float* x = counting();
  EXPECT_EQ(run("if (t < 64) x[t] = __shfl_xor_sync(~0U, x[t], 17);", x), "");
  EXPECT_THAT((std::array{x[0], x[33], x[64]}), ::testing::ElementsAre(17, 48, 64));
  EXPECT_THAT(run("if (t < 40) x[t] = __shfl_xor_sync(~0U, x[t], 17);", x),
              HasSubstr("only 8 threads of a warp"));
}

TEST_F(PlantedFault, RaceBetweenBlocks) {
  const std::string_view body = "__syncthreads(); x[t] += 1; __syncthreads();";
  EXPECT_EQ(run(body, counting(), 1), "");
  EXPECT_THAT(run(body, counting(), 2), HasSubstr("another block"));
  float* x = counting();
  EXPECT_EQ(run("atomicAdd(x + t, 1.0F);", x, 3), "");
  EXPECT_EQ(x[5], 8);
}

TEST_F(PlantedFault, ShiftInPlace) {
  EXPECT_THAT(run("if (t > 0) x[t - 1] = x[t];", counting()), HasSubstr("another thread"));
}

TEST_F(PlantedFault, AccessOutsideAnAllocation) {
  const std::string_view body = "if (t < 10) x[t] = 1;";
  EXPECT_EQ(run(body, on_device(std::vector<float>(10))), "");
  EXPECT_THAT(run(body, on_device(std::vector<float>(9))),
              HasSubstr("thread 9 of block (0, 0) writes outside"));
  EXPECT_THAT(run(body, std::vector<float>(10).data()), HasSubstr("outside every device allocation"));
}

TEST_F(PlantedFault, MisalignedVector) {
  const std::string_view body = "if (t == 0) x[0] = load<4>(x)[3];";
  EXPECT_EQ(run(body, counting() + 4), "");
  EXPECT_THAT(run(body, counting() + 2), HasSubstr("reads 16 bytes at a misaligned address"));
}

TEST_F(PlantedFault, SumThatDependsOnTheOrderOfAtomics) {
  std::set<float> totals;
  for (int launch = 0; launch < 8; ++launch) {
    float* total = on_device<float>({0});
    EXPECT_EQ(run("atomicAdd(x, 1.0F / (1 + t));", total, 4), "");
    totals.insert(*total);
  }
  EXPECT_GT(totals.size(), 1U);
}

TEST_F(PlantedFault, CodeThatOnlyTheHostCompiles) {
  const auto errors_in = [](std::string_view size) {
    const KernelText kernel{store_library("// no library\n"), detail::concat("shared_", size),
                            detail::concat("extern \"C\" __global__ void fill(int* x) { __shared__ int s[",
                                           size, "]; s[x[0]] = 1; __syncthreads(); x[1] = s[x[2]]; }\n")};
    return nvrtc_errors({&kernel, 1});
  };
  EXPECT_EQ(errors_in("12288"), "");
  EXPECT_THAT(errors_in("12289"), HasSubstr("too much shared data"));
}

TEST_F(PlantedFault, GridPastItsLimits) {
  const std::string source =
      "\nnamespace idle_code {\nusing Kernel = long long;\nstatic_assert(sizeof(Kernel) == 8);\n}\n"
      "extern \"C\" __global__ void __launch_bounds__(64) idle(idle_code::Kernel) {}\n";
  static const std::string cubin = detail::cuda::compile_to_cubin(source, 90);
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  table.cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  table.cudaLibraryGetKernel(&kernel, library, "idle");
  const auto launch = [&](dim3 grid, unsigned threads) {
    int64_t argument = 0;
    void* address = &argument;
    table.cudaLaunchKernel(kernel, grid, threads, &address, 0, stream);
    return reports_after_waiting();
  };
  EXPECT_EQ(launch({1, 65'535}, 1), "");
  EXPECT_THAT(launch({1, 65'536}, 1), HasSubstr("no grid of 1 by 65536"));
  EXPECT_THAT(launch(0, 1), HasSubstr("no grid of 0"));
  EXPECT_THAT(launch(1U << 31, 1), HasSubstr("no grid of 2147483648"));
  EXPECT_THAT(launch(1, 65), HasSubstr("65 threads is outside the kernel's bounds"));
}

}  // namespace
}  // namespace weft::test::gpu
