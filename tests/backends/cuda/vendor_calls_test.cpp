#include <weft/core/ops/linalg.h>
#include <weft/graph/transforms/jit.h>

#include <unistd.h>

#include <filesystem>

#include "backends/cuda/double/double.h"
#include "backends/cuda/double/memory.h"
#include "backends/cuda/small_gpt.h"

// What the back end asks of the vendors, and what it does when they refuse: only the double can show these.
namespace weft::test {
namespace {

/// How many more times `action` calls each of `entries`.
std::vector<int64_t> calls_in(detail::FunctionRef<void()> action,
                              std::initializer_list<std::string_view> entries) {
  std::vector<int64_t> counts;
  for (const std::string_view entry : entries) counts.push_back(-gpu::call_count(entry));
  action();
  auto count = counts.begin();
  for (const std::string_view entry : entries) *count++ += gpu::call_count(entry);
  return counts;
}

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::Lt;

TEST(VendorCalls, OfASettledTrainingStepAreAFewGraphLaunches) {
  const SmallGpt gpt(kGpu, "adamw");
  for (int step = 0; step < 6; ++step) gpt.train(step);
  const auto step = [&] { gpt.train(0); };
  EXPECT_THAT(calls_in(step, {"cudaMalloc", "cudaLaunchKernel", "cublasLtMatmul", "cudaGraphInstantiate",
                              "nvrtcCreateProgram"}),
              Each(0));
  EXPECT_THAT(calls_in(step, {"cudaGraphLaunch"}), ElementsAre(::testing::AllOf(Gt(0), Lt(3))));
}

TEST(VendorCalls, OfASolverLieBetweenGraphs) {
  const DeviceScope scope(kGpu);
  const auto cube = [](X x) { return matmul(x, matmul(x, x)); };
  const auto values = jit([&](X x) { return cube(cube(linalg::eigh(cube(cube(x))).eigenvalues * eye(2))); });
  const Tensor x = tensor<float>({0, 1, 1, 0}, {2, 2});
  const auto call = [&] { EXPECT_THAT(values(x), HasValues({-1, 0, 0, 1})); };
  for (int warm_up = 0; warm_up < 4; ++warm_up) call();
  EXPECT_THAT(calls_in(call, {"cudaGraphLaunch", "cusolverDnXsyevBatched"}), ElementsAre(2, 1));
}

TEST(VendorCalls, CompileNothingThatAnEarlierProcessHas) {
  const auto compilations = [] {
    const auto add = [] { EXPECT_THAT(to(ones({3}), kGpu) + 1, HasValues({2, 2, 2})); };
    return std::to_string(calls_in(add, {"nvrtcCompileProgram"}).front());
  };
  const std::string folder = detail::concat(::testing::TempDir(), "weft-cubins-", getpid());
  const std::string environment = detail::concat("WEFT_CACHE_DIR='", folder, '\'');
  EXPECT_NE(in_new_process(compilations, environment), "0");
  EXPECT_EQ(in_new_process(compilations, environment), "0");
  for (const auto& entry : std::filesystem::directory_iterator(folder + "/cuda"))
    std::filesystem::resize_file(entry, entry.file_size() / 2);
  EXPECT_NE(in_new_process(compilations, environment), "0") << "a damaged entry was used";
  std::filesystem::remove_all(folder);
}

/// The parameter is the entry that fails.
using FailingCall = ::testing::TestWithParam<std::string>;

INSTANTIATE_TEST_SUITE_P(, FailingCall,
                         ::testing::Values("cudaMemcpyAsync", "cudaStreamSynchronize", "cudaLaunchKernel",
                                           "cudaStreamBeginCapture", "cudaGraphInstantiate",
                                           "cudaGraphLaunch", "cublasLtMatmul", "cusolverDnSpotrfBatched"),
                         [](const auto& info) { return info.param; });

TEST_P(FailingCall, IsAnErrorThatNamesItAndTheNextCallWorks) {
  const Function f = prepare(Execution::compiled, [](In in) {
    Tensor x = in[0];
    for (int i = 0; i < 4; ++i) x = matmul(x, in[0]);
    return TensorList{linalg::cholesky(x)};
  });
  const auto call_often = [&] {
    for (int i = 0; i < 5; ++i)
      EXPECT_THAT(f({tensor<float>({4, 0, 0, 1}, {2, 2})}).front(), HasValues({32, 0, 0, 1}));
  };
  gpu::fail_next(GetParam());
  EXPECT_ERROR(call_often(), "cuda: ", GetParam().substr(GetParam().size() - 10), " failed");
  call_often();
}

TEST(OutOfMemory, FreesIdleBlocksAndThenNamesTheSizes) {
  constexpr int64_t kMiB = 1 << 20;
  const DeviceScope scope(kGpu);
  const auto upload = [](int64_t bytes) { return tensor(std::vector<uint8_t>(bytes, 7)); };
  const int64_t capacity = gpu::set_memory_bytes(0);
  EXPECT_ERROR(upload(26 * kMiB), "out of memory");  // which leaves nothing idle

  gpu::set_memory_bytes(gpu::allocated_bytes() + 30 * kMiB);
  upload(20 * kMiB);
  const Tensor held = upload(24 * kMiB);
  EXPECT_ERROR(upload(16 * kMiB), "out of memory on cuda", "16777216 bytes", "6 MiB of");
  EXPECT_THAT(held[-1], HasValues({7}));
  gpu::set_memory_bytes(capacity);
}

}  // namespace
}  // namespace weft::test
