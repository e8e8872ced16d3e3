#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/pooling.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <span>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/pooling.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/simd-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kTaskElements = 16 << 10;

/// The offsets in x of a window's pixels, without the padding, in row-major order.
using Window = std::span<const int64_t>;

struct Range {
  int64_t first;
  int64_t last;

  bool contains(int64_t i) const { return i >= first && i < last; }
};

HWY_INLINE Range covered(const SlidingAxis& axis, int64_t place) {
  const int64_t start = axis.position(place, 0);
  return {std::max<int64_t>(start, 0), std::min(start + axis.window, axis.size)};
}

/// Calls `body(offset in y, window)` for one image's windows that are at `places` along the first axis.
template <class Body>
HWY_INLINE void for_each_window(const Pooling& pooling, int64_t image, Range places, const Body& body) {
  const auto [first, second, third] = pooling.sliding.axes;
  const int64_t channels = pooling.channels;
  thread_local Scratch scratch;
  auto* offsets = scratch.reserve<int64_t>(pooling.sliding.taps());
  int64_t place = (image * first.places + places.first) * second.places * third.places * channels;
  for (int64_t i = places.first; i < places.last; ++i) {
    const Range along_first = covered(first, i);
    for (int64_t j = 0; j < second.places; ++j) {
      const Range along_second = covered(second, j);
      for (int64_t k = 0; k < third.places; ++k, place += channels) {
        const Range along_third = covered(third, k);
        int64_t* end = offsets;
        for (int64_t a = along_first.first; a < along_first.last; ++a) {
          for (int64_t b = along_second.first; b < along_second.last; ++b) {
            const int64_t row = ((image * first.size + a) * second.size + b) * third.size;
            for (int64_t c = along_third.first; c < along_third.last; ++c) *end++ = (row + c) * channels;
          }
        }
        body(place, Window(offsets, end));
      }
    }
  }
}

/// Writes `reduce(window, channel, lanes)` to each vector of y.
template <class Reduce>
void pool(const Pooling& pooling, float* y, const Reduce& reduce) {
  const Sliding& sliding = pooling.sliding;
  if (sliding.batch * sliding.places() * pooling.channels == 0) return;
  const int64_t places = sliding.axes[0].places;
  const int64_t band = ceil_div(kTaskElements, sliding.places() / places * sliding.taps() * pooling.channels);
  const int64_t bands = ceil_div(places, band);
  parallel_for_ranges(
      sliding.batch * bands, ceil_div(band, places), [&](int64_t first, int64_t last) HWY_ATTR {
        for (int64_t task = first; task < last; ++task) {
          const Range own{task % bands * band, std::min(places, (task % bands + 1) * band)};
          for_each_window(pooling, task / bands, own, [&](int64_t place, Window window) WEFT_INLINE_LAMBDA {
            for_each_vector(pooling.channels, [&](int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
              lanes.store(reduce(window, channel, lanes), y + place + channel);
            });
          });
        }
      });
}

/// Sums into dx what the windows give their pixels. `shares(place, window, channel, lanes)` returns a
/// function from a pixel's position in the window to its share.
///
/// Windows may overlap, so a task owns a band of dx and visits every window that touches it.
template <class Shares>
void spread(const Pooling& pooling, float* dx, const Shares& shares) {
  const Sliding& sliding = pooling.sliding;
  if (sliding.batch * sliding.pixels() * pooling.channels == 0) return;
  const SlidingAxis axis = sliding.axes[0];
  const int64_t slice = sliding.pixels() / axis.size * pooling.channels;
  const int64_t band = round_up(std::max(ceil_div(kTaskElements, slice), 2 * axis.window), axis.stride);
  const int64_t bands = ceil_div(axis.size, band);
  parallel_for_ranges(
      sliding.batch * bands, ceil_div(band, axis.size), [&](int64_t first, int64_t last) HWY_ATTR {
        for (int64_t task = first; task < last; ++task) {
          const int64_t image = task / bands;
          const Range rows{task % bands * band, std::min(axis.size, (task % bands + 1) * band)};
          const Range own{(image * axis.size + rows.first) * slice, (image * axis.size + rows.last) * slice};
          const Range places{
              ceil_div(std::max<int64_t>(rows.first + axis.pad + 1 - axis.window, 0), axis.stride),
              std::min(axis.places, ceil_div(rows.last + axis.pad, axis.stride))};
          std::fill(dx + own.first, dx + own.last, 0.0F);
          for_each_window(pooling, image, places, [&](int64_t place, Window window) WEFT_INLINE_LAMBDA {
            for_each_vector(pooling.channels, [&](int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
              const auto share_of = shares(place, window, channel, lanes);
              for (size_t tap = 0; tap < window.size(); ++tap) {
                float* to = dx + window[tap] + channel;
                if (own.contains(window[tap])) lanes.store(lanes.load(to) + share_of(tap), to);
              }
            });
          });
        }
      });
}

/// A position in a window, as the bits of floats.
HWY_INLINE Floats tap_number(size_t tap) {
  return hn::BitCast(kFloats, hn::Set(hn::RebindToUnsigned<FloatTag>(), static_cast<uint32_t>(tap)));
}

struct Largest {
  Floats value;
  Floats tap;
};

/// The first NaN, or else the first of the largest.
template <class Lanes>
HWY_INLINE Largest find_largest(const float* x, Window window, Lanes lanes) {
  Largest best{lanes.load(x + window[0]), tap_number(0)};
  for (size_t tap = 1; tap < window.size(); ++tap) {
    const Floats value = lanes.load(x + window[tap]);
    const auto stays = hn::Or(value <= best.value, hn::IsNaN(best.value));
    best = {hn::IfThenElse(stays, best.value, value), hn::IfThenElse(stays, best.tap, tap_number(tap))};
  }
  return best;
}

}  // namespace

void max_pool_forward(const Pooling& pooling, const float* x, float* y) {
  pool(pooling, y, [x](Window window, int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
    return find_largest(x + channel, window, lanes).value;
  });
}

void max_pool_backward(const Pooling& pooling, const float* g, const float* x, float* dx) {
  spread(pooling, dx, [g, x](int64_t place, Window window, int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
    const hn::RebindToUnsigned<FloatTag> words;
    return [words, chosen = hn::BitCast(words, find_largest(x + channel, window, lanes).tap),
            cotangent = lanes.load(g + place + channel)](size_t tap) WEFT_INLINE_LAMBDA {
      return hn::IfThenElseZero(hn::RebindMask(kFloats, chosen == hn::BitCast(words, tap_number(tap))),
                                cotangent);
    };
  });
}

void avg_pool_forward(const Pooling& pooling, const float* x, float* y) {
  const auto taps = static_cast<float>(pooling.sliding.taps());
  pool(pooling, y, [x, taps](Window window, int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
    Floats sum = hn::Zero(kFloats);
    for (const int64_t pixel : window) sum += lanes.load(x + pixel + channel);
    return sum / splat(taps);
  });
}

void avg_pool_backward(const Pooling& pooling, const float* g, float* dx) {
  const auto taps = static_cast<float>(pooling.sliding.taps());
  spread(pooling, dx,
         [g, taps](int64_t place, Window /*window*/, int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
           return [share = lanes.load(g + place + channel) / splat(taps)](size_t /*tap*/)
                      WEFT_INLINE_LAMBDA { return share; };
         });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(max_pool_forward);
HWY_EXPORT(max_pool_backward);
HWY_EXPORT(avg_pool_forward);
HWY_EXPORT(avg_pool_backward);

void max_pool_forward(const Pooling& pooling, const float* x, float* y) {
  WEFT_DISPATCH(max_pool_forward)(pooling, x, y);
}

void max_pool_backward(const Pooling& pooling, const float* g, const float* x, float* dx) {
  WEFT_DISPATCH(max_pool_backward)(pooling, g, x, dx);
}

void avg_pool_forward(const Pooling& pooling, const float* x, float* y) {
  WEFT_DISPATCH(avg_pool_forward)(pooling, x, y);
}

void avg_pool_backward(const Pooling& pooling, const float* g, float* dx) {
  WEFT_DISPATCH(avg_pool_backward)(pooling, g, dx);
}

}  // namespace weft::detail::cpu
#endif
