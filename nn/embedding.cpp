#include <weft/core/ops/indexing.h>
#include <weft/core/ops/matmul.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>
#include <weft/nn/embedding.h>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "Embedding";

Param make_table(int64_t count, int64_t width, const Rngs& rngs, const EmbeddingOptions& options) {
  detail::require_size(kName, "count", count);
  detail::require_size(kName, "width", width);
  return detail::make_param(kName, options.weight_init ? options.weight_init : init::normal(1), rngs(),
                            {count, width}, options.dtype);
}

}  // namespace

Embedding::Embedding(int64_t count, int64_t width, const Rngs& rngs, const EmbeddingOptions& options)
    : weight(make_table(count, width, rngs, options)) {}

Tensor Embedding::operator()(const Tensor& ids) const {
  detail::require_defined(kName, "ids", ids);
  if (!is_integer(ids.dtype())) {
    fail(kName, ": got ids of dtype ", ids.dtype(), " but needs integers; use cast(ids, DType::i32)");
  }
  return embedding(weight.value(), ids);
}

Tensor Embedding::logits(const Tensor& x) const {
  const Tensor table = weight.value();
  detail::require_fits_weight("Embedding::logits", "input", x, table);
  return linear(x, table);
}

}  // namespace weft::nn
