#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/onednn_primitives.h>
#include <weft/backends/cpu/kernels/onednn_threadpool.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/error.h>

#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include <algorithm>
#include <bit>
#include <string_view>
#include <unordered_map>

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;
using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;
constexpr int64_t kLineBytes = kLineFloats * sizeof(float);

/// A convolution in oneDNN's terms.
struct Description {
  explicit Description(const Convolution& conv) {
    Dims x_sizes{conv.sliding.batch, conv.in};
    Dims y_sizes{conv.sliding.batch, conv.out};
    Dims weight_sizes{conv.out / conv.groups, conv.in / conv.groups};
    if (conv.groups > 1) weight_sizes.insert(weight_sizes.begin(), conv.groups);
    for (int i = 0; i < conv.sliding.rank; ++i) {
      const SlidingAxis& axis = conv.sliding.axes[i];
      x_sizes.push_back(axis.size);
      y_sizes.push_back(axis.places);
      weight_sizes.push_back(axis.window);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      pad_before.push_back(axis.pad);
      pad_after.push_back(
          std::max<int64_t>(axis.position(axis.places - 1, axis.window - 1) + 1 - axis.size, 0));
    }
    const Tag channels_last = std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}.at(conv.sliding.rank - 1);
    x = Layout(x_sizes, kFloat, channels_last);
    y = Layout(y_sizes, kFloat, channels_last);
    const Tag row_major =
        std::array{Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef}.at(weight_sizes.size() - 3);
    weight = Layout(weight_sizes, kFloat, row_major);
  }

  Layout x, y, weight;
  Dims strides, gaps, pad_before, pad_after;
};

/// What oneDNN is told is the thread count. It orders its sums by that, so the true one would change results.
int task_count(const Convolution& conv) {
  constexpr int64_t kMostTasks = 64;
  const int64_t work = conv.y_elements() * (conv.weight_elements() / conv.out);
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(work / (4 * kTaskWork), 1, kMostTasks)));
}

/// oneDNN's implementations, best first, with the weight in whichever layout each prefers.
struct Candidates {
  Candidates(const Description& d, Pass pass, const Layout& bias) {
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    constexpr bool kMayBeEmpty = true;
    const Layout weight(d.weight.get_dims(), kFloat, Tag::any);
    const dnnl::primitive_attr attributes = with_our_scratchpad();
    const auto purpose =
        pass == Pass::forward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training;
    forward = {engine(),  purpose, kDirect,      d.x,         weight,     bias,       d.y,
               d.strides, d.gaps,  d.pad_before, d.pad_after, attributes, kMayBeEmpty};
    if (pass == Pass::forward || !forward) {
      current = forward;
    } else if (pass == Pass::data_gradient) {
      current = dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, d.x, weight, d.y,
                                                                d.strides, d.gaps, d.pad_before, d.pad_after,
                                                                forward, attributes, kMayBeEmpty);
    } else {
      current = dnnl::convolution_backward_weights::primitive_desc(
          engine(), kDirect, d.x, weight, d.y, d.strides, d.gaps, d.pad_before, d.pad_after, forward,
          attributes, kMayBeEmpty);
    }
  }

  /// A gradient's descriptor points to this one without owning it, and reads it in `next_impl`.
  dnnl::convolution_forward::primitive_desc forward;
  dnnl::primitive_desc current;  ///< May be empty.
};

int64_t bytes_of(const Layout& layout) {
  return round_up(static_cast<int64_t>(layout.get_size()), kLineBytes);
}

void add_bias(const Convolution& conv, const float* bias, float* x) {
  const int64_t rows = conv.sliding.batch * conv.sliding.pixels();
  parallel_for_ranges(rows, ceil_div(kTaskWork / 16, conv.in), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for (int64_t i = 0; i < conv.in; ++i) x[row * conv.in + i] += bias[i];
    }
  });
}

/// The workspace holds the weight, or its gradient, in the primitive's layout, and then the scratchpad.
class Primitive {
 public:
  Primitive(const Convolution& conv, const Description& description, const Layout& bias,
            const dnnl::primitive_desc& chosen, int threads)
      : conv_(conv),
        threads_(threads),
        x_(description.x),
        y_(description.y),
        weight_(description.weight),
        bias_(bias),
        packed_(gives_weight() ? chosen.diff_weights_desc(0) : chosen.weights_desc(0)),
        scratchpad_(chosen.scratchpad_desc()),
        convolve_(chosen) {
    const dnnl::reorder::primitive_desc reorder(engine(), gives_weight() ? packed_ : weight_, engine(),
                                                gives_weight() ? weight_ : packed_, with_our_scratchpad());
    reorder_scratchpad_ = reorder.scratchpad_desc();
    reorder_ = dnnl::reorder(reorder);
  }

  int64_t workspace_bytes() const {
    return bytes_of(packed_) + std::max(bytes_of(scratchpad_), bytes_of(reorder_scratchpad_));
  }

  void operator()(const ConvolutionOperands& x) const {
    OnednnThreadpool threadpool(threads_);
    const dnnl::stream stream = dnnl::threadpool_interop::make_stream(engine(), &threadpool);
    const dnnl::memory packed = wrap(packed_, x.workspace);
    std::byte* scratch = x.workspace + bytes_of(packed_);
    const auto reorder = [&](const dnnl::memory& from, const dnnl::memory& to) {
      reorder_.execute(stream, {{DNNL_ARG_FROM, from},
                                {DNNL_ARG_TO, to},
                                {DNNL_ARG_SCRATCHPAD, wrap(reorder_scratchpad_, scratch)}});
    };
    const auto convolve = [&](std::unordered_map<int, dnnl::memory> arguments) {
      arguments.emplace(DNNL_ARG_SCRATCHPAD, wrap(scratchpad_, scratch));
      convolve_.execute(stream, arguments);
    };

    switch (conv_.pass) {
      case Pass::forward:
        reorder(wrap(weight_, x.second), packed);
        return convolve({{DNNL_ARG_SRC, wrap(x_, x.first)},
                         {DNNL_ARG_WEIGHTS, packed},
                         {DNNL_ARG_BIAS, wrap(bias_, x.bias)},
                         {DNNL_ARG_DST, wrap(y_, x.result)}});
      case Pass::data_gradient:
        reorder(wrap(weight_, x.second), packed);
        convolve({{DNNL_ARG_DIFF_DST, wrap(y_, x.first)},
                  {DNNL_ARG_WEIGHTS, packed},
                  {DNNL_ARG_DIFF_SRC, wrap(x_, x.result)}});
        if (x.bias != nullptr)
          add_bias(conv_, static_cast<const float*>(x.bias), static_cast<float*>(x.result));
        return;
      case Pass::weight_gradient:
        convolve({{DNNL_ARG_DIFF_DST, wrap(y_, x.first)},
                  {DNNL_ARG_SRC, wrap(x_, x.second)},
                  {DNNL_ARG_DIFF_WEIGHTS, packed}});
        return reorder(packed, wrap(weight_, x.result));
    }
  }

 private:
  bool gives_weight() const { return conv_.pass == Pass::weight_gradient; }

  Convolution conv_;
  int threads_;
  Layout x_, y_, weight_, bias_, packed_, scratchpad_, reorder_scratchpad_;
  dnnl::primitive convolve_;
  dnnl::primitive reorder_;
};

}  // namespace

std::optional<ConvolutionKernel> onednn_kernel(const Convolution& conv, bool has_bias) try {
  const int threads = task_count(conv);
  const OnednnThreadpool threadpool(threads);
  const Description description(conv);
  const Layout bias = has_bias && conv.pass == Pass::forward ? Layout({conv.out}, kFloat, Tag::a) : Layout();
  Candidates candidates(description, conv.pass, bias);
  dnnl::primitive_desc& candidate = candidates.current;
  if (!candidate) return std::nullopt;
  do {
    if (std::string_view(candidate.impl_info_str()).starts_with("ref")) break;
    if (bytes_of(candidate.scratchpad_desc()) > kWorkspaceLimit) continue;
    const Primitive primitive(conv, description, bias, candidate, threads);
    if (primitive.workspace_bytes() <= kWorkspaceLimit + conv.weight_elements() * size_of(DType::f32))
      return ConvolutionKernel{primitive.workspace_bytes(), primitive};
  } while (candidate.next_impl());
  return std::nullopt;
} catch (const dnnl::error& error) {
  // The second is for images too large for it to describe, whose plan the memory limit has yet to refuse.
  if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments) return std::nullopt;
  fail("conv: oneDNN ", error.what());
}

}  // namespace weft::detail::cpu
