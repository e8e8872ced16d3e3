#include <weft/backends/cpu/convolution/windows.h>

#include <utility>

namespace weft::detail::cpu {
namespace {

using Range = Windows::Range;

/// The places at which a tap, that is at `offset` in the first window, lies within `positions`.
Range places_within(Range positions, int64_t offset, int64_t stride) {
  return {ceil_div(std::max<int64_t>(positions.first - offset, 0), stride),
          ceil_div(std::max<int64_t>(positions.last - offset, 0), stride)};
}

/// Calls `combine(to, from)` for each element of a matrix. Narrow ones are walked by columns, since a loop
/// over a few channels costs more to start than to run.
template <class T, class Combine>
void for_each_pair(int64_t rows, int64_t columns, const T* __restrict from, int64_t from_stride,
                   T* __restrict to, int64_t to_stride, const Combine& combine) {
  if (columns < 8) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) combine(to[i * to_stride + j], from[i * from_stride + j]);
    }
    return;
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) combine(to[i * to_stride + j], from[i * from_stride + j]);
  }
}

}  // namespace

bool can_mirror(const Convolution& conv) {
  return conv.groups == 1 &&
         std::ranges::all_of(conv.sliding.axes, [](const SlidingAxis& axis) { return axis.stride == 1; });
}

Windows::Windows(const Convolution& conv, bool mirror)
    : conv_(conv), in_stride_(conv.sliding.taps()), out_stride_(in_stride_ * conv.in / conv.groups) {
  auto& axes = conv_.sliding.axes;
  if (mirror) {
    std::swap(conv_.in, conv_.out);
    std::swap(in_stride_, out_stride_);
    for (SlidingAxis& axis : axes) axis = {axis.places, axis.size, axis.window, 1, -axis.dilation, -axis.pad};
  }
  channels_ = conv_.in / conv_.groups;
  step_ = axes[conv_.sliding.rank - 1].stride * conv_.in;
  for (int64_t i = 0; i < axes[0].window; ++i) {
    for (int64_t j = 0; j < axes[1].window; ++j) {
      for (int64_t k = 0; k < axes[2].window; ++k)
        offsets_.push_back({axes[0].position(0, i), axes[1].position(0, j), axes[2].position(0, k)});
    }
  }
}

Range Windows::rows_touching(int64_t image, Range band) const {
  const SlidingAxis& axis = conv_.sliding.axes[0];
  const auto [lowest, highest] = std::minmax(offsets_.front()[0], offsets_.back()[0]);
  const auto row_at = [&](int64_t place) {
    return (image * axis.places + std::min(place, axis.places)) * (conv_.sliding.places() / axis.places);
  };
  return {row_at(places_within(band, highest, axis.stride).first),
          row_at(places_within(band, lowest, axis.stride).last)};
}

template <class Body>
void Windows::for_each_run(int64_t group, Range rows, Range taps, Range band, const Body& body) const {
  const auto& axes = conv_.sliding.axes;
  const int last = conv_.sliding.rank - 1;
  const std::array bounds{band, Range{0, axes[1].size}, Range{0, axes[2].size}};
  for (int64_t row = rows.first; row < rows.last;) {
    Coordinates place{};
    int64_t image = row;
    for (int i = last; i >= 0; image /= axes[i--].places) place[i] = image % axes[i].places;
    const int64_t count = std::min(rows.last - row, axes[last].places - place[last]);
    const int64_t first = row - rows.first;

    for (int64_t tap = taps.first; tap < taps.last; ++tap) {
      const Coordinates& offset = offsets_[tap];
      const Range places = places_within(bounds[last], offset[last], axes[last].stride);
      const int64_t skipped = std::clamp<int64_t>(places.first - place[last], 0, count);
      int64_t end = std::clamp(places.last - place[last], skipped, count);
      int64_t pixel = image;
      for (int i = 0; i <= last; ++i) {
        const int64_t position = (place[i] + (i == last ? skipped : 0)) * axes[i].stride + offset[i];
        if (position < bounds[i].first || position >= bounds[i].last) end = skipped;
        pixel = pixel * axes[i].size + position;
      }
      body(Run{.tap = tap,
               .rows = {first, first + count},
               .inside = {first + skipped, first + end},
               .element = end == skipped ? 0 : pixel * conv_.in + group * channels_});
    }
    row += count;
  }
}

template <class T>
void Windows::unfold(const T* x, int64_t group, Range rows, Range columns, T* to, int64_t stride) const {
  const Range taps{columns.first / channels_, ceil_div(columns.last, channels_)};
  for_each_run(group, rows, taps, {0, conv_.sliding.axes[0].size}, [&](const Run& run) {
    const int64_t start = run.tap * channels_;
    const Range own{std::max(start, columns.first), std::min(start + channels_, columns.last)};
    T* column = to + (own.first - columns.first);
    for (const Range padding :
         {Range{run.rows.first, run.inside.first}, Range{run.inside.last, run.rows.last}}) {
      for (int64_t row = padding.first; row < padding.last; ++row)
        std::fill_n(column + row * stride, own.count(), T{0});
    }
    for_each_pair(run.inside.count(), own.count(), x + run.element + (own.first - start), step_,
                  column + run.inside.first * stride, stride, [](T& copy, T value) { copy = value; });
  });
}

template <class T>
void Windows::fold(const T* from, int64_t group, Range rows, Range band, T* x) const {
  const int64_t stride = columns();
  for_each_run(group, rows, {0, conv_.sliding.taps()}, band, [&](const Run& run) {
    for_each_pair(run.inside.count(), channels_, from + run.inside.first * stride + run.tap * channels_,
                  stride, x + run.element, step_, [](T& sum, T term) { sum += term; });
  });
}

template void Windows::unfold(const float*, int64_t, Range, Range, float*, int64_t) const;
template void Windows::unfold(const double*, int64_t, Range, Range, double*, int64_t) const;
template void Windows::fold(const float*, int64_t, Range, Range, float*) const;
template void Windows::fold(const double*, int64_t, Range, Range, double*) const;

}  // namespace weft::detail::cpu
