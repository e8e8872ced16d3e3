#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <utility>

namespace weft::detail::cpu {
namespace {

constexpr int64_t kGrain = 16 << 10;

void widen(const void* from, int64_t offset, int64_t count, DType dtype, float* to) {
  const MatrixView source{.data = from, .dtype = dtype};
  parallel_for_ranges(count, kGrain, [&](int64_t first, int64_t last) {
    copy_block(
        {.from = source.from(0, offset + first), .rows = 1, .columns = last - first, .to = to + first});
  });
}

void narrow(const float* from, int64_t count, DType dtype, void* to, int64_t offset) {
  parallel_for_ranges(count, kGrain, [&](int64_t first, int64_t last) {
    narrow_floats(from + first, last - first, dtype, static_cast<uint16_t*>(to) + offset + first);
  });
}

/// The convolution in f32, on as many images as divide the batch evenly and fit in a few MiB, or else on one.
Convolution piece_of(const Convolution& conv) {
  constexpr int64_t kMostElements = 2 << 20;
  const int64_t batch = conv.sliding.batch;
  int64_t images =
      std::clamp<int64_t>(kMostElements / ((conv.x_elements() + conv.y_elements()) / batch), 1, batch);
  while (batch % images != 0) --images;
  Convolution piece = conv;
  piece.dtype = DType::f32;
  piece.sliding.batch = images;
  return piece;
}

class Widening {
 public:
  Widening(const Convolution& conv, bool has_bias, int threads)
      : dtype_(conv.dtype),
        piece_(piece_of(conv)),
        pieces_(conv.sliding.batch / piece_.sliding.batch),
        kernel_(choose_kernel(piece_, has_bias, threads)),
        first_(reserve(piece_.first_elements())),
        second_(reserve(piece_.second_elements())),
        bias_(reserve(piece_.bias_elements())),
        result_(reserve(piece_.result_elements())),
        total_(reserve(sums_pieces() ? piece_.result_elements() : 0)) {}

  int64_t workspace_bytes() const { return floats_ * size_of(DType::f32) + kernel_.workspace_bytes; }

  void operator()(const ConvolutionOperands& x) const {
    auto* wide = reinterpret_cast<float*>(x.workspace);
    const int64_t results = piece_.result_elements();
    if (x.bias != nullptr) widen(x.bias, 0, piece_.bias_elements(), dtype_, wide + bias_);
    for (int64_t i = 0; i < pieces_; ++i) {
      widen(x.first, i * piece_.first_elements(), piece_.first_elements(), dtype_, wide + first_);
      if (i == 0 || sums_pieces())
        widen(x.second, i * piece_.second_elements(), piece_.second_elements(), dtype_, wide + second_);
      kernel_.run({.first = wide + first_,
                   .second = wide + second_,
                   .bias = x.bias != nullptr ? wide + bias_ : nullptr,
                   .result = wide + (i == 0 && sums_pieces() ? total_ : result_),
                   .workspace = reinterpret_cast<std::byte*>(wide + floats_)});
      if (!sums_pieces()) {
        narrow(wide + result_, results, dtype_, x.result, i * results);
      } else if (i > 0) {
        parallel_for_ranges(results, kGrain, [&](int64_t first, int64_t last) {
          sum_rows(wide + result_ + first, 2, total_ - result_, last - first, wide + total_ + first);
        });
      }
    }
    if (sums_pieces()) narrow(wide + total_, results, dtype_, x.result, 0);
  }

 private:
  bool sums_pieces() const { return piece_.pass == Convolution::Pass::weight_gradient; }
  int64_t reserve(int64_t count) { return std::exchange(floats_, floats_ + round_up(count, kLineFloats)); }

  DType dtype_;
  Convolution piece_;
  int64_t pieces_;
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

ConvolutionKernel widening_kernel(const Convolution& conv, bool has_bias, int threads) {
  const Widening widening(conv, has_bias, threads);
  return {widening.workspace_bytes(), widening};
}

}  // namespace weft::detail::cpu
