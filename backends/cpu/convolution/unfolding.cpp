#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/convolution/windows.h>
#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;
using Range = Windows::Range;

/// Rows of the windows' matrix that stay in cache.
int64_t chunk_rows(const Windows& windows) {
  return std::clamp<int64_t>((128 << 10) / windows.columns(), 12, 240);
}

void multiply(const MatrixProduct& product) {
  product.a.dtype == DType::f32 ? multiply_by_tiles(product, choose_blocking(product))
                                : multiply_plainly(product);
}

/// Calls `body(weight's offset, group, column, out)` for each element of the weight. Blocks are small enough
/// that both its layout and that of a matrix are walked in cache.
template <class Body>
void for_each_weight(const Windows& windows, const Body& body) {
  constexpr int64_t kBlock = 8;
  const Convolution& conv = windows.conv();
  const int64_t channels = conv.in / conv.groups;
  const int64_t blocks = ceil_div(windows.outs(), kBlock);
  const int64_t columns = windows.columns();
  const int64_t stride = windows.weight_stride();
  parallel_for_ranges(
      conv.groups * blocks, ceil_div(kTaskWork / 8, kBlock * columns), [&](int64_t first, int64_t last) {
        for (int64_t task = first; task < last; ++task) {
          const int64_t group = task / blocks;
          const Range outs{task % blocks * kBlock, std::min(task % blocks * kBlock + kBlock, windows.outs())};
          for (int64_t channel = 0; channel < channels; ++channel) {
            int64_t offset = windows.weight_offset(group, channel);
            for (int64_t column = channel; column < columns; column += channels, ++offset) {
              for (int64_t out = outs.first; out < outs.last; ++out)
                body(offset + out * stride, group, column, out);
            }
          }
        }
      });
}

/// y = windows x weight. The workspace holds the weight as [groups, columns, outs].
template <class T>
void unfold_and_multiply(const Windows& windows, const ConvolutionOperands& x) {
  const Convolution& conv = windows.conv();
  const int64_t depth = windows.columns();
  const int64_t outs = windows.outs();
  auto* matrices = reinterpret_cast<T*>(x.workspace);
  for_each_weight(windows, [=, weight = static_cast<const T*>(x.second)](int64_t at, int64_t group,
                                                                         int64_t column, int64_t out) {
    matrices[(group * depth + column) * outs + out] = weight[at];
  });

  parallel_for_ranges(conv.y_elements() / conv.out, chunk_rows(windows), [&](int64_t first, int64_t last) {
    thread_local Scratch scratch;
    T* chunk = scratch.reserve<T>((last - first) * depth);
    for (int64_t group = 0; group < conv.groups; ++group) {
      windows.unfold(static_cast<const T*>(x.first), group, {first, last}, {0, depth}, chunk, depth);
      multiply({.m = last - first,
                .n = outs,
                .k = depth,
                .a = {.data = chunk, .row_stride = depth, .dtype = conv.dtype},
                .b = {.data = matrices + group * depth * outs, .row_stride = outs, .dtype = conv.dtype},
                .bias = x.bias == nullptr ? nullptr : static_cast<const T*>(x.bias) + group * outs,
                .c = static_cast<T*>(x.result) + first * conv.out + group * outs,
                .c_stride = conv.out});
    }
  });
}

/// Sets `pixels` pixels to the bias, or to zero.
template <class T>
void fill_with_bias(const T* bias, int64_t channels, int64_t pixels, T* to) {
  if (bias == nullptr) {
    std::fill_n(to, pixels * channels, T{0});
    return;
  }
  for (int64_t i = 0; i < pixels; ++i) std::copy_n(bias, channels, to + i * channels);
}

/// The data gradient: windows = y x weight, added up where they lie in x. No product is with a zero that a
/// stride has put between pixels. The workspace holds the weight as [groups, outs, columns].
///
/// Windows may overlap, so a task owns a band of x and computes every window that touches it.
template <class T>
void multiply_and_fold(const Windows& windows, const ConvolutionOperands& x) {
  const Convolution& conv = windows.conv();
  const int64_t columns = windows.columns();
  const int64_t outs = windows.outs();
  auto* matrices = reinterpret_cast<T*>(x.workspace);
  for_each_weight(windows, [=, weight = static_cast<const T*>(x.second)](int64_t at, int64_t group,
                                                                         int64_t column, int64_t out) {
    matrices[(group * outs + out) * columns + column] = weight[at];
  });

  const SlidingAxis& axis = conv.sliding.axes[0];
  const int64_t overlap = (axis.window - 1) * std::abs(axis.dilation) + 1 - axis.stride;
  const int64_t chunk = chunk_rows(windows);
  const int64_t height = axis.stride * std::max({chunk / (conv.sliding.places() / axis.places),
                                                 ceil_div(8 * overlap, axis.stride), int64_t{1}});
  const int64_t bands = ceil_div(axis.size, height);
  const int64_t slice = conv.sliding.pixels() / axis.size;
  parallel_for(conv.sliding.batch * bands, [&](int64_t task) {
    const int64_t image = task / bands;
    const Range band{task % bands * height, std::min(task % bands * height + height, axis.size)};
    auto* result = static_cast<T*>(x.result);
    fill_with_bias(static_cast<const T*>(x.bias), conv.in, band.count() * slice,
                   result + (image * axis.size + band.first) * slice * conv.in);
    thread_local Scratch scratch;
    T* products = scratch.reserve<T>(chunk * columns);
    const Range all = windows.rows_touching(image, band);
    for (int64_t row = all.first; row < all.last; row += chunk) {
      const Range rows{row, std::min(row + chunk, all.last)};
      for (int64_t group = 0; group < conv.groups; ++group) {
        const T* y = static_cast<const T*>(x.first) + row * conv.out + group * outs;
        multiply(
            {.m = rows.count(),
             .n = columns,
             .k = outs,
             .a = {.data = y, .row_stride = conv.out, .dtype = conv.dtype},
             .b = {.data = matrices + group * outs * columns, .row_stride = columns, .dtype = conv.dtype},
             .c = products,
             .c_stride = columns});
        windows.fold(products, group, rows, band, result);
      }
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
  WeightGradient(const Convolution& conv, bool mirror)
      : windows_(conv, mirror),
        mirror_(mirror),
        conv_(windows_.conv()),
        pixels_(conv_.sliding.batch * conv_.sliding.places()),
        rows_(windows_.columns()),
        columns_(windows_.outs()),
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
    const auto* cotangent = static_cast<const T*>(mirror_ ? x.second : x.first);
    const auto* images = static_cast<const T*>(mirror_ ? x.first : x.second);
    const int64_t elements = conv_.weight_elements();
    parallel_for(parts_ * blocks_, [&](int64_t task) {
      sum_block(task / blocks_, task % blocks_, cotangent, images, sums + task / blocks_ * elements);
    });
    parallel_for_ranges(elements, ceil_div(kTaskWork / 8, parts_), [&](int64_t first, int64_t last) {
      for (int64_t part = 1; part < parts_; ++part) {
        for (int64_t i = first; i < last; ++i) sums[i] += sums[part * elements + i];
      }
    });
    for_each_weight(windows_, [sums, rows = rows_, columns = columns_, gradient = static_cast<T*>(x.result)](
                                  int64_t at, int64_t group, int64_t row, int64_t out) {
      gradient[at] = sums[(group * rows + row) * columns + out];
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
      windows_.unfold(images, group, {pixel, pixel + depth}, {row, row + rows}, chunk, stride);
      add(OuterProducts<T>{rows, columns, depth, chunk, stride,
                           cotangent + pixel * conv_.out + group * columns_ + column, conv_.out, own,
                           columns_});
    }
  }

  Windows windows_;
  bool mirror_;
  Convolution conv_;
  int64_t pixels_;
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_;
  int64_t part_pixels_;
  int64_t parts_;
};

}  // namespace

ConvolutionKernel unfolding_kernel(const Convolution& conv, bool mirror) {
  if (conv.pass == Pass::weight_gradient) {
    const WeightGradient gradient(conv, mirror);
    return {gradient.workspace_bytes(), gradient};
  }
  const bool is_f32 = conv.dtype == DType::f32;
  const auto run = (conv.pass == Pass::forward) != mirror
                       ? (is_f32 ? unfold_and_multiply<float> : unfold_and_multiply<double>)
                       : (is_f32 ? multiply_and_fold<float> : multiply_and_fold<double>);
  return {conv.weight_elements() * size_of(conv.dtype), std::bind_front(run, Windows(conv, mirror))};
}

}  // namespace weft::detail::cpu
