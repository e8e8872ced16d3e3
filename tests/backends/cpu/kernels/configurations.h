#pragma once

#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/function_ref.h>

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

namespace weft::detail::cpu {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

/// Uniform in [offset - spread, offset + spread].
inline Floats random_floats(int64_t count, uint32_t seed, float spread = 1, float offset = 0) {
  std::mt19937 generator(seed);
  Floats values(count);
  for (float& value : values) value = offset + spread * (static_cast<float>(generator() >> 8) * 0x1p-23F - 1);
  return values;
}

/// Room for a result, filled with a value that no test expects.
inline Floats unwritten(size_t count) {
  Floats values(count, -7777.0F);
  return values;
}

/// Within `tolerance * (1 + |expected|)`, or the same infinity, or both NaN.
inline testing::AssertionResult close(const Floats& actual, const Doubles& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    const bool near = std::isfinite(expected[i]) &&
                      std::abs(actual[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i]));
    if (!same && !near) {
      return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

/// Restores the thread count and the instruction set.
class SavedConfiguration {
 public:
  SavedConfiguration() = default;
  SavedConfiguration(const SavedConfiguration&) = delete;
  SavedConfiguration& operator=(const SavedConfiguration&) = delete;
  ~SavedConfiguration() {
    set_thread_count(threads_);
    set_isa_limit(isa_);
  }

 private:
  int threads_ = thread_count();
  Isa isa_ = active_isa();
};

/// Runs `check` with each instruction set that this processor has, on one thread and on three.
/// Whatever it returns must be the same bits on both.
inline void in_every_configuration(FunctionRef<std::vector<Floats>()> check) {
  const SavedConfiguration saved;
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    set_isa_limit(isa);
    if (active_isa() != isa) continue;
    SCOPED_TRACE(to_string(isa));
    set_thread_count(1);
    const std::vector<Floats> serial = check();
    set_thread_count(3);
    const std::vector<Floats> threaded = check();
    for (size_t i = 0; i < serial.size(); ++i) {
      EXPECT_TRUE(serial[i].empty() ||
                  std::memcmp(serial[i].data(), threaded[i].data(), serial[i].size() * sizeof(float)) == 0)
          << "result " << i << " depends on the thread count";
    }
  }
}

}  // namespace weft::detail::cpu
