#pragma once

#include <weft/backends/cuda/vendor.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {

/// For tests of the double itself, which call the table directly and look into device memory.
class OnDouble : public ::testing::Test {
 protected:
  OnDouble() { table.cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); }
  ~OnDouble() override { table.cudaGetLastError(); }

  template <class T>
  T* on_device(const std::vector<T>& values) {
    void* address = nullptr;
    table.cudaMalloc(&address, values.size() * sizeof(T));
    std::ranges::copy(values, static_cast<T*>(address));
    return static_cast<T*>(address);
  }

  std::string reports_after_waiting() {
    table.cudaStreamSynchronize(stream);
    return reports.take();
  }

  const detail::cuda::Vendor& table = detail::cuda::vendor();
  cudaStream_t stream = nullptr;
  ExpectedReports reports;
};

}  // namespace weft::test::gpu
