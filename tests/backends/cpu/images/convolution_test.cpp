#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/convolution/windows.h>
#include <weft/core/elements.h>
#include <weft/core/error.h>
#include <weft/core/host_memory.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "backends/cpu/kernels/configurations.h"
#include "support/matchers.h"

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;
constexpr std::array kPasses{Pass::forward, Pass::data_gradient, Pass::weight_gradient};

SlidingAxis axis(int64_t size, int64_t window, int64_t before, int64_t after, int64_t stride = 1,
                 int64_t dilation = 1) {
  return {size,  (size + before + after - (window - 1) * dilation - 1) / stride + 1, window, stride, dilation,
          before};
}

Convolution make(int64_t batch, const std::vector<SlidingAxis>& axes, int64_t in, int64_t out,
                 int64_t groups = 1) {
  Convolution conv{.sliding = {.batch = batch, .rank = static_cast<int>(axes.size())},
                   .in = in,
                   .out = out,
                   .groups = groups};
  std::ranges::copy(axes, conv.sliding.axes.begin());
  return conv;
}

Convolution three_by_three(int64_t batch, int64_t height, int64_t width, int64_t in, int64_t out) {
  return make(batch, {axis(height, 3, 1, 1), axis(width, 3, 1, 1)}, in, out);
}

std::string describe(const Convolution& conv) {
  std::string text = concat("pass ", static_cast<int>(conv.pass), ", batch ", conv.sliding.batch, ", ",
                            conv.in, " to ", conv.out, " in ", conv.groups);
  for (const SlidingAxis& a : conv.sliding.axes)
    text += concat(" {", join(std::array{a.size, a.places, a.window, a.stride, a.dilation, a.pad}), "}");
  return text;
}

/// The pixel of one image that a tap reads at a place, or -1.
int64_t pixel_read(const Sliding& sliding, int64_t place, int64_t tap) {
  int64_t pixel = 0;
  for (int64_t i = 2, step = 1; i >= 0; --i) {
    const SlidingAxis& a = sliding.axes[i];
    const int64_t at = place % a.places * a.stride + tap % a.window * a.dilation - a.pad;
    if (at < 0 || at >= a.size) return -1;
    pixel += at * step;
    step *= a.size;
    place /= a.places;
    tap /= a.window;
  }
  return pixel;
}

/// Random operands, and the result by the definition in f64.
class Case {
 public:
  Case(Convolution conv, Pass pass, bool wants_bias = true) : conv_(conv) {
    conv_.pass = pass;
    first_ = random_floats(conv_.first_elements(), 1);
    second_ = random_floats(conv_.second_elements(), 2);
    if (wants_bias && pass != Pass::weight_gradient) bias_ = random_floats(conv_.bias_elements(), 3);
    for (Floats* operand : {&first_, &second_, &bias_})
      *operand = decoded(encoded(*operand), operand->size());
    expected_.resize(conv_.result_elements());
    for (size_t i = 0; !bias_.empty() && i < expected_.size(); ++i) expected_[i] = bias_[i % bias_.size()];
    const Sliding& s = conv.sliding;
    for (int64_t place = 0; place < s.batch * s.places(); ++place) {
      for (int64_t tap = 0; tap < s.taps(); ++tap) {
        const int64_t pixel = pixel_read(s, place % s.places(), tap);
        if (pixel >= 0) add_terms(place / s.places() * s.pixels() + pixel, place, tap);
      }
    }
  }

  const Convolution& conv() const { return conv_; }
  bool has_bias() const { return !bias_.empty(); }

  /// Runs on a result and a workspace that are full of NaN, and checks the bytes after them.
  Floats run(const ConvolutionKernel& kernel) const {
    constexpr int64_t kGuard = 256;
    constexpr std::byte kFiller{0xFF};
    const int64_t bytes = conv_.result_elements() * size_of(conv_.dtype);
    Bytes result(bytes + kGuard, kFiller);
    const HostBlock workspace(kernel.workspace_bytes + kGuard);
    std::fill_n(workspace.data(), kernel.workspace_bytes + kGuard, kFiller);
    kernel.run({encoded(first_).data(), encoded(second_).data(), has_bias() ? encoded(bias_).data() : nullptr,
                result.data(), workspace.data()});
    for (const std::byte* end : {&result[bytes], workspace.data() + kernel.workspace_bytes})
      EXPECT_EQ(std::count(end, end + kGuard, kFiller), kGuard) << describe(conv_);
    return decoded(result, expected_.size());
  }

  /// Every error must be within `tolerance` of the largest result.
  Floats check(const ConvolutionKernel& kernel, double tolerance) const {
    const Floats actual = run(kernel);
    double largest = 0;
    for (const double value : expected_) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < actual.size(); ++i) {
      if (std::abs(actual[i] - expected_[i]) <= tolerance * largest) continue;
      ADD_FAILURE() << describe(conv_) << ": element " << i << " is " << actual[i] << ", not "
                    << expected_[i];
      break;
    }
    return actual;
  }

  ConvolutionKernel chosen() const { return choose_kernel(conv_, has_bias()); }

 private:
  using Bytes = std::vector<std::byte>;

  Bytes encoded(const Floats& values) const {
    Bytes bytes(values.size() * size_of(conv_.dtype));
    convert_elements(values.data(), DType::f32, bytes.data(), conv_.dtype, std::ssize(values));
    return bytes;
  }

  Floats decoded(const Bytes& bytes, size_t count) const {
    Floats values(count);
    convert_elements(bytes.data(), conv_.dtype, values.data(), DType::f32, std::ssize(values));
    return values;
  }

  void add_terms(int64_t pixel, int64_t place, int64_t tap) {
    const int64_t sources = conv_.in / conv_.groups;
    const int64_t taps = conv_.sliding.taps();
    for (int64_t out = 0; out < conv_.out; ++out) {
      const int64_t y = place * conv_.out + out;
      int64_t x = pixel * conv_.in + out / (conv_.out / conv_.groups) * sources;
      for (int64_t w = out * sources * taps + tap, i = 0; i < sources; ++i, ++x, w += taps) {
        if (conv_.pass == Pass::forward) expected_[y] += double{first_[x]} * second_[w];
        if (conv_.pass == Pass::data_gradient) expected_[x] += double{first_[y]} * second_[w];
        if (conv_.pass == Pass::weight_gradient) expected_[w] += double{first_[y]} * second_[x];
      }
    }
  }

  Convolution conv_;
  Floats first_, second_, bias_;
  Doubles expected_;
};

/// Of every rank, with strides beyond the window, padding beyond it too, and groups down to one channel.
std::vector<Convolution> random_convolutions(int count) {
  std::mt19937 generator(7);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(generator() % (high - low + 1));
  };
  std::vector<Convolution> all;
  for (int i = 0; i < count; ++i) {
    std::vector<SlidingAxis> axes(1 + i % 3);
    for (SlidingAxis& a : axes) {
      const std::array picks{between(1, 4), between(0, 3), between(0, 2), between(1, 3),
                             between(1, 5) / 3 + 1};
      const auto [window, before, after, stride, dilation] = picks;
      const int64_t size = std::max<int64_t>((window - 1) * dilation + 1 - before - after, 1) +
                           between(0, 16 / std::ssize(axes));
      a = axis(size, window, before, after, stride, dilation);
    }
    const bool is_depthwise = i % 5 == 0;
    const std::array picks{between(1, 3), between(1, is_depthwise ? 20 : 2), between(1, 18), between(1, 18)};
    const auto [batch, groups, in, out] = picks;
    all.push_back(
        make(batch, axes, groups * (is_depthwise ? 1 : in), groups * (is_depthwise ? 1 : out), groups));
  }
  return all;
}

constexpr double kDirectError = 2e-6;
constexpr double kWinogradError = 1e-5;

TEST(CpuConvolution, ChosenKernelsMatchTheDefinition) {
  const SavedConfiguration saved;
  for (int i = 0; const Convolution& conv : random_convolutions(45)) {
    set_thread_count(1 + i++ % 4);
    for (const Pass pass : kPasses) {
      const Case test(conv, pass, i % 2 == 0);
      test.check(test.chosen(), kDirectError);
    }
  }
}

TEST(CpuConvolution, UnfoldingMatchesTheDefinition) {
  std::vector<Convolution> all = random_convolutions(12);
  all.push_back(make(1, {axis(9, 3, 1, 0, 2), axis(7, 2, 0, 1)}, 100, 270, 2));  // several blocks each way
  all.push_back(make(3, {axis(25, 5, 2, 2), axis(19, 3, 1, 1)}, 3, 5));          // several parts
  // Several bands of x: overlapping, mirrored and with gaps between the windows.
  all.push_back(make(2, {axis(90, 3, 2, 0, 2, 2), axis(33, 3, 1, 1, 2)}, 9, 4));
  all.push_back(make(1, {axis(70, 3, 5, 0, 1, 2), axis(21, 2, 0, 3)}, 17, 2));
  all.push_back(make(2, {axis(1500, 2, 1, 0, 3)}, 2, 3));
  all.push_back(make(1, {axis(600, 4, 0, 5)}, 3, 10));
  all.push_back(make(2, {axis(19, 2, 1, 0), axis(6, 3, 1, 1), axis(7, 2, 0, 0, 1, 2)}, 4, 3));
  for (const Convolution& conv : all) {
    for (const Pass pass : kPasses) {
      const Case test(conv, pass);
      in_every_configuration([&] {
        std::vector<Floats> results{test.check(unfolding_kernel(test.conv()), kDirectError)};
        if (can_mirror(conv))
          results.push_back(test.check(unfolding_kernel(test.conv(), true), kDirectError));
        return results;
      });
    }
  }
}

TEST(CpuConvolution, WinogradMatchesTheDefinition) {
  for (const Convolution& conv :
       {three_by_three(1, 1, 1, 1, 1), three_by_three(2, 9, 6, 19, 21),
        three_by_three(1, 5, 7, 150, 70),   // blocks of a weight that tasks transform
        three_by_three(2, 29, 25, 9, 135),  // blocks of a shared one
        three_by_three(3, 41, 50, 5, 3),    // parts of the weight's gradient
        make(2, {axis(10, 3, 0, 0), axis(7, 3, 2, 0)}, 16, 32),
        make(1, {axis(3, 3, 5, 1), axis(8, 3, 0, 7)}, 8, 17)}) {
    for (const Pass pass : kPasses) {
      const Case test(conv, pass, conv.in != 16);
      ASSERT_TRUE(fits_winograd(test.conv()));
      in_every_configuration(
          [&] { return std::vector<Floats>{test.check(winograd_kernel(test.conv()), kWinogradError)}; });
    }
  }
}

TEST(CpuConvolution, WinogradCanBeTurnedOff) {
  const Case test(three_by_three(1, 8, 8, 16, 16), Pass::forward);
  const Floats by_winograd = test.run(winograd_kernel(test.conv()));
  EXPECT_EQ(test.run(test.chosen()), by_winograd);

  setenv("WEFT_CPU_WINOGRAD", "0", 1);
  EXPECT_NE(test.check(test.chosen(), kDirectError), by_winograd);
  setenv("WEFT_CPU_WINOGRAD", "off", 1);
  EXPECT_ERROR(test.chosen(), "WEFT_CPU_WINOGRAD", "\"off\"", "0 or 1");
  unsetenv("WEFT_CPU_WINOGRAD");
}

TEST(CpuConvolution, OtherDtypesAreRoundedOnce) {
  for (const auto& [dtype, rounding] :
       {std::pair(DType::f64, 0x1p-24), std::pair(DType::bf16, 0x1p-8), std::pair(DType::f16, 0x1p-11)}) {
    for (Convolution conv : random_convolutions(6)) {
      conv.dtype = dtype;
      for (const Pass pass : kPasses) {
        const Case test(conv, pass);
        test.check(test.chosen(), rounding + (dtype == DType::f64 ? 0 : kDirectError));
      }
    }
  }
}

TEST(CpuConvolution, HalfPrecisionImagesMayBeCutIntoBands) {
  for (int64_t i = 0; Convolution conv : random_convolutions(18)) {
    conv.dtype = DType::f16;
    const int64_t piece_elements =
        (conv.x_elements() + conv.y_elements()) / conv.sliding.batch / (1 + i++ % 4);
    for (const Pass pass : kPasses) {
      const Case test(conv, pass);
      test.check(widening_kernel(test.conv(), test.has_bias(), piece_elements), 0x1p-11 + kDirectError);
    }
  }
}

TEST(CpuConvolution, SumsOverNothingAreTheBiasOrZero) {
  for (const Convolution& conv : {three_by_three(0, 4, 4, 2, 3), three_by_three(2, 4, 4, 0, 3),
                                  three_by_three(2, 4, 4, 2, 0), make(2, {axis(0, 3, 2, 2)}, 2, 3)}) {
    for (const Pass pass : kPasses) {
      const Case test(conv, pass);
      test.check(test.chosen(), 0);
    }
  }
}

TEST(CpuConvolution, OnednnGivesTheSameBitsOnAnyThreads) {
  const SavedConfiguration saved;
  for (const Pass pass : kPasses) {
    const Case test(make(8, {axis(33, 3, 1, 1, 2), axis(33, 3, 1, 1, 2)}, 16, 32), pass);
    const auto make_kernel = [&] { return onednn_kernel(test.conv(), test.has_bias()).value(); };
    const Floats first = test.check(make_kernel(), kDirectError);
    for (const int threads : {1, 5}) {
      set_thread_count(threads);
      const ConvolutionKernel kernel = make_kernel();
      const auto run = [&] { EXPECT_EQ(test.run(kernel), first); };
      const std::jthread other(run);
      run();
    }
  }
}

TEST(CpuConvolution, WorkspaceDoesNotGrowWithTheImage) {
  for (Convolution conv :
       {three_by_three(2, 1000, 1000, 128, 64), three_by_three(2, 62, 62, 1024, 1024),
        three_by_three(2, 1000, 1000, 64, 1),
        make(2, {axis(1000, 2, 0, 0, 2), axis(1000, 2, 0, 0, 2)}, 64, 128),
        make(2, {axis(1000, 3, 1, 1, 2), axis(1000, 3, 1, 1, 2)}, 64, 128),
        make(2, {axis(1000, 5, 2, 2, 2, 2), axis(1000, 5, 2, 2, 2, 2)}, 90, 30, 6),
        make(1, {axis(200, 3, 1, 1), axis(200, 3, 1, 1), axis(200, 3, 1, 1)}, 30, 30, 30)}) {
    for (const Pass pass : kPasses) {
      conv.pass = pass;
      for (const auto& [dtype, weights] : {std::pair(DType::f32, 1), std::pair(DType::bf16, 3)}) {
        conv.dtype = dtype;
        EXPECT_LE(choose_kernel(conv, false).workspace_bytes,
                  kWorkspaceLimit + 4 * weights * conv.weight_elements())
            << describe(conv);
      }
    }
  }
}

}  // namespace
}  // namespace weft::detail::cpu
