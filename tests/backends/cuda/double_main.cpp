#include "backends/cuda/double/compilers.h"
#include "backends/cuda/double/double.h"
#include "backends/cuda/on_gpu.h"

bool weft::test::is_on_double() { return true; }

namespace weft::test {
namespace {

/// After the last test, so that NVRTC gets a few large batches.
class EveryKernelCompiles : public ::testing::Environment {
  void TearDown() override { EXPECT_EQ(gpu::nvrtc_errors(gpu::loaded_kernels()), ""); }
};

/// The double would take hours over their 2^32 elements, so only a GPU runs them.
void leave_out_huge_tests() {
  const std::string filter = GTEST_FLAG_GET(filter);
  GTEST_FLAG_SET(filter, detail::concat(filter, filter.find('-') == std::string::npos ? '-' : ':',
                                        "HugeTensors.*:Reductions.CountMoreElementsThanFitIn32Bits"));
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  using namespace weft::test;
  ::testing::InitGoogleMock(&argc, argv);
  leave_out_huge_tests();
  ::testing::AddGlobalTestEnvironment(new EveryKernelCompiles);
  if (!is_new_process()) gpu::use_own_cache();  // a test that starts a process may give it another
  // As on a GPU, threads run in another order in another process.
  gpu::install(is_new_process() ? 1 : 0);
  const weft::DeviceScope scope(weft::Device::reference());
  return RUN_ALL_TESTS();
}
