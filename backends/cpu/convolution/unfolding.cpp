#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <type_traits>
#include <vector>

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;
using Coordinates = std::array<int64_t, Sliding::kAxes>;

/// One group's windows as a matrix that is never stored whole. Its columns run over the taps, and within each
/// over the group's channels. There is a row for each pixel of y, which reads x, or for the data gradient a
/// row for each pixel of x, which reads y.
class Windows {
 public:
  explicit Windows(const Convolution& conv)
      : backwards_(conv.pass == Pass::data_gradient),
        channels_(backwards_ ? conv.out : conv.in),
        group_channels_(channels_ / conv.groups) {
    const auto& axes = conv.sliding.axes;
    for (int i = 0; i < Sliding::kAxes; ++i) {
      row_sizes_[i] = backwards_ ? axes[i].size : axes[i].places;
      source_sizes_[i] = backwards_ ? axes[i].places : axes[i].size;
      strides_[i] = axes[i].stride;
    }
    for (int64_t tap = 0; tap < conv.sliding.taps(); ++tap) {
      const Coordinates at = unravel(tap, {axes[0].window, axes[1].window, axes[2].window});
      offsets_.push_back(
          {axes[0].position(0, at[0]), axes[1].position(0, at[1]), axes[2].position(0, at[2])});
    }
  }

  /// Copies a block of the matrix to `to`, whose rows begin `stride` apart.
  template <class T>
  void copy(const T* images, int64_t group, int64_t first_row, int64_t rows, int64_t first_column,
            int64_t columns, T* to, int64_t stride) const {
    const int64_t image_rows = row_sizes_[0] * row_sizes_[1] * row_sizes_[2];
    const int64_t image_size = source_sizes_[0] * source_sizes_[1] * source_sizes_[2] * channels_;
    const T* image = images + first_row / image_rows * image_size + group * group_channels_;
    const int64_t first_tap = first_column / group_channels_;
    Coordinates at = unravel(first_row % image_rows, row_sizes_);
    for (int64_t row = 0; row < rows; ++row, to += stride) {
      int64_t channel = first_column - first_tap * group_channels_;
      for (int64_t tap = first_tap, column = 0; column < columns; ++tap, channel = 0) {
        const int64_t run = std::min(group_channels_ - channel, columns - column);
        const int64_t pixel = source_pixel(at, offsets_[tap]);
        if (pixel == kNowhere) {
          std::fill_n(to + column, run, T{0});
        } else {
          std::copy_n(image + pixel * channels_ + channel, run, to + column);
        }
        column += run;
      }
      int axis = Sliding::kAxes - 1;
      for (; axis >= 0 && ++at[axis] == row_sizes_[axis]; --axis) at[axis] = 0;
      if (axis < 0) image += image_size;
    }
  }

 private:
  static constexpr int64_t kNowhere = -1;

  static Coordinates unravel(int64_t index, const Coordinates& sizes) {
    return {index / sizes[2] / sizes[1], index / sizes[2] % sizes[1], index % sizes[2]};
  }

  int64_t source_pixel(const Coordinates& at, const Coordinates& offset) const {
    int64_t pixel = 0;
#pragma GCC unroll 3
    for (int i = 0; i < Sliding::kAxes; ++i) {
      if (backwards_ && (at[i] - offset[i]) % strides_[i] != 0) return kNowhere;
      const int64_t position =
          backwards_ ? (at[i] - offset[i]) / strides_[i] : at[i] * strides_[i] + offset[i];
      if (position < 0 || position >= source_sizes_[i]) return kNowhere;
      pixel = pixel * source_sizes_[i] + position;
    }
    return pixel;
  }

  bool backwards_;
  int64_t channels_;
  int64_t group_channels_;
  Coordinates row_sizes_{};
  Coordinates source_sizes_{};
  Coordinates strides_{};
  std::vector<Coordinates> offsets_;  // where in x each tap of the first window lies
};

/// The forward pass or the data gradient. The workspace holds the weight as a matrix for each group.
template <class T>
void convolve(const Convolution& conv, const Windows& windows, const ConvolutionOperands& x) {
  const bool forward = conv.pass == Pass::forward;
  const int64_t taps = conv.sliding.taps();
  const int64_t sources = (forward ? conv.in : conv.out) / conv.groups;
  const int64_t columns = (forward ? conv.out : conv.in) / conv.groups;
  const int64_t depth = taps * sources;

  auto* matrices = reinterpret_cast<T*>(x.workspace);  // [groups, taps, sources, columns]
  parallel_for_ranges(
      conv.groups * depth, ceil_div(kTaskWork / 64, columns), [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          const int64_t source = row % sources;
          const T* weight =
              static_cast<const T*>(x.second) + row / depth * depth * columns + row % depth / sources;
          for (int64_t column = 0; column < columns; ++column)
            matrices[row * columns + column] =
                weight[(forward ? column * sources + source : source * columns + column) * taps];
        }
      });

  const int64_t rows = conv.result_elements() / conv.bias_elements();
  parallel_for_ranges(
      rows, std::clamp<int64_t>((128 << 10) / depth, 12, 240), [&](int64_t first, int64_t last) {
        thread_local Scratch scratch;
        T* block = scratch.reserve<T>((last - first) * depth);
        for (int64_t group = 0; group < conv.groups; ++group) {
          windows.copy(static_cast<const T*>(x.first), group, first, last - first, 0, depth, block, depth);
          const MatrixProduct product{
              .m = last - first,
              .n = columns,
              .k = depth,
              .a = {.data = block, .row_stride = depth, .dtype = conv.dtype},
              .b = {.data = matrices + group * depth * columns, .row_stride = columns, .dtype = conv.dtype},
              .bias = x.bias == nullptr ? nullptr : static_cast<const T*>(x.bias) + group * columns,
              .c = static_cast<T*>(x.result) + (first * conv.groups + group) * columns,
              .c_stride = conv.groups * columns};
          std::is_same_v<T, float> ? multiply_by_tiles(product, choose_blocking(product))
                                   : multiply_plainly(product);
        }
      });
}

/// c[rows, columns] += the transpose of a[depth, rows] times b[depth, columns]
template <class T>
struct OuterProducts {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* a;
  int64_t a_stride;
  const T* b;
  int64_t b_stride;
  T* c;
  int64_t c_stride;
};

void add(const OuterProducts<double>& p) {
  for (int64_t step = 0; step < p.depth; ++step) {
    for (int64_t i = 0; i < p.rows; ++i) {
      for (int64_t j = 0; j < p.columns; ++j)
        p.c[i * p.c_stride + j] += p.a[step * p.a_stride + i] * p.b[step * p.b_stride + j];
    }
  }
}

void add(const OuterProducts<float>& p) {
  thread_local Scratch scratch;
  const int64_t panel = tile_shape().columns;
  const int64_t panel_stride = p.depth * panel + kLineFloats;
  float* panels = scratch.reserve(ceil_div(p.columns, panel) * panel_stride);
  copy_block({.from = {.data = p.b, .row_stride = p.b_stride},
              .rows = p.depth,
              .columns = p.columns,
              .to = panels,
              .to_stride = panel,
              .panel_stride = panel_stride});
  multiply_block({.rows = p.rows,
                  .columns = p.columns,
                  .depth = p.depth,
                  .a = {.data = p.a, .row_stride = 1, .column_stride = p.a_stride},
                  .b = panels,
                  .b_stride = panel,
                  .panel_stride = panel_stride,
                  .c = p.c,
                  .c_stride = p.c_stride,
                  .addend = p.c,
                  .addend_stride = p.c_stride});
}

/// A task sums one block of the gradient over one part of the pixels. The workspace holds those sums, as
/// [parts, groups, taps, in / groups, out / groups], and they are then added in order.
class WeightGradient {
 public:
  explicit WeightGradient(const Convolution& conv)
      : conv_(conv),
        windows_(conv),
        pixels_(conv.sliding.batch * conv.sliding.places()),
        rows_(conv.sliding.taps() * conv.in / conv.groups),
        columns_(conv.out / conv.groups),
        blocks_(conv.groups * ceil_div(rows_, kBlockRows) * ceil_div(columns_, kBlockColumns)),
        part_pixels_(round_up(std::max(ceil_div(pixels_, ceil_div(kTasks, blocks_)), 4 * kChunk), kChunk)),
        parts_(ceil_div(pixels_, part_pixels_)) {}

  int64_t workspace_bytes() const { return parts_ * conv_.weight_elements() * size_of(conv_.dtype); }

  void operator()(const ConvolutionOperands& x) const {
    conv_.dtype == DType::f32 ? run<float>(x) : run<double>(x);
  }

 private:
  static constexpr int64_t kBlockRows = 288;
  static constexpr int64_t kBlockColumns = 128;
  static constexpr int64_t kChunk = 128;  // pixels
  static constexpr int64_t kTasks = 64;

  template <class T>
  void run(const ConvolutionOperands& x) const {
    auto* sums = reinterpret_cast<T*>(x.workspace);
    parallel_for(parts_ * blocks_, [&](int64_t task) {
      sum_block(task / blocks_, task % blocks_, static_cast<const T*>(x.first),
                static_cast<const T*>(x.second), sums + task / blocks_ * conv_.weight_elements());
    });
    parallel_for_ranges(conv_.groups * rows_ / conv_.sliding.taps(), kLineFloats,
                        [&](int64_t first, int64_t last) {
                          for (int64_t channel = first; channel < last; ++channel)
                            finish(channel, sums, static_cast<T*>(x.result));
                        });
  }

  template <class T>
  void sum_block(int64_t part, int64_t block, const T* cotangent, const T* images, T* sums) const {
    const int64_t across = ceil_div(columns_, kBlockColumns);
    const int64_t down = ceil_div(rows_, kBlockRows);
    const int64_t group = block / across / down;
    const int64_t row = block / across % down * kBlockRows;
    const int64_t column = block % across * kBlockColumns;
    const int64_t rows = std::min(kBlockRows, rows_ - row);
    const int64_t columns = std::min(kBlockColumns, columns_ - column);
    T* own = sums + (group * rows_ + row) * columns_ + column;
    for (int64_t i = 0; i < rows; ++i) std::fill_n(own + i * columns_, columns, T{0});

    thread_local Scratch scratch;
    const int64_t stride = round_up(rows, kLineFloats) | kLineFloats;  // an odd number of cache lines
    T* chunk = scratch.reserve<T>(kChunk * stride);
    const int64_t end = std::min(pixels_, (part + 1) * part_pixels_);
    for (int64_t pixel = part * part_pixels_; pixel < end; pixel += kChunk) {
      const int64_t depth = std::min(kChunk, end - pixel);
      windows_.copy(images, group, pixel, depth, row, rows, chunk, stride);
      add(OuterProducts<T>{rows, columns, depth, chunk, stride,
                           cotangent + pixel * conv_.out + group * columns_ + column, conv_.out, own,
                           columns_});
    }
  }

  /// Writes the gradient of all that multiplies one of x's channels.
  template <class T>
  void finish(int64_t channel, T* sums, T* gradient) const {
    const int64_t taps = conv_.sliding.taps();
    const int64_t sources = rows_ / taps;
    const int64_t group = channel / sources;
    for (int64_t tap = 0; tap < taps; ++tap) {
      T* total = sums + (group * rows_ + tap * sources + channel % sources) * columns_;
      for (int64_t part = 1; part < parts_; ++part) {
        const T* more = total + part * conv_.weight_elements();
        for (int64_t i = 0; i < columns_; ++i) total[i] += more[i];
      }
      T* to = gradient + group * columns_ * rows_ + channel % sources * taps + tap;
      for (int64_t i = 0; i < columns_; ++i) to[i * rows_] = total[i];
    }
  }

  Convolution conv_;
  Windows windows_;
  int64_t pixels_;
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_;
  int64_t part_pixels_;
  int64_t parts_;
};

}  // namespace

ConvolutionKernel unfolding_kernel(const Convolution& conv) {
  if (conv.pass == Pass::weight_gradient) {
    const WeightGradient gradient(conv);
    return {gradient.workspace_bytes(), gradient};
  }
  return {conv.weight_elements() * size_of(conv.dtype),
          [conv, windows = Windows(conv)](const ConvolutionOperands& x) {
            conv.dtype == DType::f32 ? convolve<float>(conv, windows, x) : convolve<double>(conv, windows, x);
          }};
}

}  // namespace weft::detail::cpu
