#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <utility>

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;

constexpr int64_t kGrain = 16 << 10;

/// The rows, along the first spatial axis, that each piece takes of x or of y.
struct Bands {
  int64_t row_elements = 0;
  int64_t image_rows = 0;
  int64_t rows = 0;   ///< Of a piece. They may reach beyond the image.
  int64_t first = 0;  ///< The row at which the first piece starts.
  int64_t step = 0;
};

/// Cuts a convolution into f32 ones of a single shape: a few whole images, or a band of a large one. The
/// bands of the result do not overlap, so each element is rounded once.
struct Pieces {
  Pieces(const Convolution& conv, int64_t most_elements) : piece(conv) {
    const int64_t batch = conv.sliding.batch;
    const SlidingAxis& axis = conv.sliding.axes[0];
    x = {conv.x_elements() / batch / axis.size, axis.size, axis.size};
    y = {conv.y_elements() / batch / axis.places, axis.places, axis.places};
    const int64_t image_elements = (conv.x_elements() + conv.y_elements()) / batch;
    int64_t images = std::clamp<int64_t>(most_elements / image_elements, 1, batch);
    while (batch % images != 0) --images;
    piece.dtype = DType::f32;
    piece.sliding.batch = images;
    if (image_elements > most_elements) cut_into_bands(piece.sliding.axes[0], most_elements);
    count = batch / images * per_image;
  }

  void cut_into_bands(SlidingAxis& axis, int64_t most_elements) {
    y.step = std::max<int64_t>(most_elements / (x.row_elements * axis.stride + y.row_elements), 1);
    x.step = y.step * axis.stride;
    const int64_t reach = (axis.window - 1) * axis.dilation;
    if (piece.pass == Pass::data_gradient) {
      per_image = ceil_div(axis.size, x.step);
      y.first = axis.pad / axis.stride - ceil_div(reach, axis.stride);
      axis.pad -= y.first * axis.stride;
      x.rows = x.step;
      y.rows = ceil_div(x.rows + axis.pad, axis.stride);
    } else {
      per_image = ceil_div(axis.places, y.step);
      x.first = -std::exchange(axis.pad, 0);
      y.rows = y.step;
      x.rows = (y.rows - 1) * axis.stride + reach + 1;
    }
    axis.size = x.rows;
    axis.places = y.rows;
  }

  /// The elements of a piece that lie in its image.
  struct Overlap {
    int64_t in_piece;
    int64_t in_whole;
    int64_t count;
  };

  Overlap overlap(const Bands& of, int64_t index) const {
    const int64_t top = of.first + index % per_image * of.step;
    const int64_t above = std::clamp<int64_t>(-top, 0, of.rows);
    const int64_t rows = std::clamp<int64_t>(of.image_rows - top, above, of.rows) - above;
    const int64_t images = piece.sliding.batch;
    return {.in_piece = above * of.row_elements,
            .in_whole = (index / per_image * images * of.image_rows + top + above) * of.row_elements,
            .count = images * rows * of.row_elements};
  }

  Convolution piece;
  Bands x;
  Bands y;
  int64_t per_image = 1;
  int64_t count = 0;
};

class Widening {
 public:
  Widening(const Convolution& conv, bool has_bias, int64_t piece_elements)
      : dtype_(conv.dtype),
        pieces_(conv, piece_elements),
        kernel_(choose_kernel(piece(), has_bias)),
        first_(reserve(piece().first_elements())),
        second_(reserve(piece().second_elements())),
        bias_(reserve(piece().bias_elements())),
        result_(reserve(piece().result_elements())),
        total_(reserve(sums_pieces() ? piece().result_elements() : 0)) {}

  int64_t workspace_bytes() const { return floats_ * size_of(DType::f32) + kernel_.workspace_bytes; }

  void operator()(const ConvolutionOperands& x) const {
    auto* wide = reinterpret_cast<float*>(x.workspace);
    const bool forward = piece().pass == Pass::forward;
    const int64_t weights = piece().weight_elements();
    if (x.bias != nullptr) widen(x.bias, {0, 0, piece().bias_elements()}, wide + bias_);
    if (!sums_pieces()) widen(x.second, {0, 0, weights}, wide + second_);
    for (int64_t i = 0; i < pieces_.count; ++i) {
      widen_piece(x.first, forward ? pieces_.x : pieces_.y, i, wide + first_);
      if (sums_pieces()) widen_piece(x.second, pieces_.x, i, wide + second_);
      kernel_.run({.first = wide + first_,
                   .second = wide + second_,
                   .bias = x.bias != nullptr ? wide + bias_ : nullptr,
                   .result = wide + (i == 0 && sums_pieces() ? total_ : result_),
                   .workspace = reinterpret_cast<std::byte*>(wide + floats_)});
      if (!sums_pieces()) {
        narrow(wide + result_, pieces_.overlap(forward ? pieces_.y : pieces_.x, i), x.result);
      } else if (i > 0) {
        parallel_for_ranges(weights, kGrain, [&](int64_t first, int64_t last) {
          sum_rows(wide + result_ + first, 2, total_ - result_, last - first, wide + total_ + first);
        });
      }
    }
    if (sums_pieces()) narrow(wide + total_, {0, 0, weights}, x.result);
  }

 private:
  const Convolution& piece() const { return pieces_.piece; }
  bool sums_pieces() const { return piece().pass == Pass::weight_gradient; }
  int64_t reserve(int64_t count) { return std::exchange(floats_, floats_ + round_up(count, kLineFloats)); }

  void widen(const void* from, const Pieces::Overlap& at, float* to) const {
    const MatrixView source{.data = from, .dtype = dtype_};
    parallel_for_ranges(at.count, kGrain, [&](int64_t first, int64_t last) {
      copy_block({.from = source.from(0, at.in_whole + first),
                  .rows = 1,
                  .columns = last - first,
                  .to = to + at.in_piece + first,
                  .pad = false});
    });
  }

  /// Rows beyond the image are zero.
  void widen_piece(const void* from, const Bands& bands, int64_t index, float* to) const {
    const Pieces::Overlap at = pieces_.overlap(bands, index);
    widen(from, at, to);
    std::fill_n(to, at.in_piece, 0.0F);
    std::fill(to + at.in_piece + at.count, to + piece().sliding.batch * bands.rows * bands.row_elements,
              0.0F);
  }

  void narrow(const float* from, const Pieces::Overlap& at, void* to) const {
    parallel_for_ranges(at.count, kGrain, [&](int64_t first, int64_t last) {
      narrow_floats(from + at.in_piece + first, last - first, dtype_,
                    static_cast<uint16_t*>(to) + at.in_whole + first);
    });
  }

  DType dtype_;
  Pieces pieces_;
  ConvolutionKernel kernel_;
  // The workspace starts with this many floats, in which the f32 arrays lie at these offsets.
  int64_t floats_ = 0;
  int64_t first_;
  int64_t second_;
  int64_t bias_;
  int64_t result_;
  int64_t total_;
};

}  // namespace

ConvolutionKernel widening_kernel(const Convolution& conv, bool has_bias, int64_t piece_elements) {
  const Widening widening(conv, has_bias, piece_elements);
  return {widening.workspace_bytes(), widening};
}

}  // namespace weft::detail::cpu
