#include <cstdio>

#include "backends/cuda/on_gpu.h"

bool weft::test::is_on_double() { return false; }

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  try {
    if (!GTEST_FLAG_GET(list_tests)) weft::synchronize(weft::test::kGpu);
  } catch (const weft::Error& error) {
    std::printf("Skipped: %s\n", error.what());
    return WEFT_SKIPPED_STATUS;
  }
  // Inputs and expected values are made there, as this may be built without the CPU back end.
  const weft::DeviceScope scope(weft::Device::reference());
  return RUN_ALL_TESTS();
}
