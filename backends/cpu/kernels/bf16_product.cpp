#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/onednn_primitives.h>
#include <weft/backends/cpu/kernels/onednn_threadpool.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/error.h>
#include <weft/core/hash.h>
#include <weft/core/lru_cache.h>

#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include <array>
#include <string_view>

// oneDNN's matmul primitive, for the instructions that multiply pairs of bf16 numbers and add them in f32.
namespace weft::detail::cpu {
namespace {

using Layout = dnnl::memory::desc;

constexpr size_t kPrimitivesPerThread = 256;

/// The sizes, the strides, whether there is a bias, and the thread count.
using Key = std::array<int64_t, 10>;

struct Primitive {
  Key key;
  Layout a, b, bias, c, scratchpad;
  dnnl::matmul multiply;  ///< Empty if oneDNN has no fast kernel.
};

bool has_bf16_instructions() {
  constexpr auto kWanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kWanted) == kWanted;
}

Layout layout_of(const MatrixView& matrix, int64_t rows, int64_t columns) {
  return {{rows, columns}, dnnl::memory::data_type::bf16, {matrix.row_stride, matrix.column_stride}};
}

Primitive make_primitive(const MatrixProduct& p, const Key& key) {
  constexpr bool kMayBeEmpty = true;
  Primitive made{.key = key,
                 .a = layout_of(p.a, p.m, p.k),
                 .b = layout_of(p.b, p.k, p.n),
                 .bias = p.bias != nullptr ? layout_of({.row_stride = p.n}, 1, p.n) : Layout(),
                 .c = layout_of({.row_stride = p.c_stride}, p.m, p.n)};
  const dnnl::matmul::primitive_desc best(engine(), made.a, made.b, made.bias, made.c, with_our_scratchpad(),
                                          kMayBeEmpty);
  // Its other kernels are plain loops, or keep all of c in f32.
  if (best && std::string_view(best.impl_info_str()).starts_with("brg")) {
    made.scratchpad = best.scratchpad_desc();
    made.multiply = dnnl::matmul(best);
  }
  return made;
}

const Primitive& find_or_make(const MatrixProduct& p, int threads) {
  thread_local LruCache<Primitive> cache(kPrimitivesPerThread);
  const Key key{p.m,
                p.n,
                p.k,
                p.a.row_stride,
                p.a.column_stride,
                p.b.row_stride,
                p.b.column_stride,
                p.c_stride,
                p.bias != nullptr ? 1 : 0,
                threads};
  Hasher hasher;
  hasher.add_all(key);
  const Primitive* found =
      cache.find(hasher.value(), [&](const Primitive& known) { return known.key == key; });
  return found != nullptr ? *found : cache.insert(hasher.value(), make_primitive(p, key));
}

}  // namespace

bool multiply_in_bf16(const MatrixProduct& p) try {
  // Made first: asking oneDNN for its instruction set fixes it, and this is what caps it.
  OnednnThreadpool threadpool(thread_count());
  if (!has_bf16_instructions() || !blas_layout(p.a, p.m, p.k) || !blas_layout(p.b, p.k, p.n)) return false;
  const Primitive& primitive = find_or_make(p, threadpool.get_num_threads());
  if (!primitive.multiply) return false;

  thread_local Scratch scratch;
  const auto* room = scratch.reserve<std::byte>(static_cast<int64_t>(primitive.scratchpad.get_size()));
  primitive.multiply.execute(dnnl::threadpool_interop::make_stream(engine(), &threadpool),
                             {{DNNL_ARG_SRC, wrap(primitive.a, p.a.data)},
                              {DNNL_ARG_WEIGHTS, wrap(primitive.b, p.b.data)},
                              {DNNL_ARG_BIAS, wrap(primitive.bias, p.bias)},
                              {DNNL_ARG_DST, wrap(primitive.c, p.c)},
                              {DNNL_ARG_SCRATCHPAD, wrap(primitive.scratchpad, room)}});
  return true;
} catch (const dnnl::error& error) {
  fail("matmul: oneDNN ", error.what());
}

}  // namespace weft::detail::cpu
