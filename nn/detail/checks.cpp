#include <weft/nn/detail/checks.h>

namespace weft::detail {

void require_features(std::string_view who, std::string_view what, const Tensor& x, int64_t features) {
  require_floating(who, what, x);
  if (x.rank() == 0 || x.shape(-1) != features) {
    fail(who, ": got ", what, " of shape ", x.shape(), " but needs [..., ", features, "]");
  }
}

void require_fits_weight(std::string_view who, std::string_view what, const Tensor& x, const Tensor& weight) {
  require_defined(who, what, x);
  if (x.dtype() != weight.dtype()) {
    fail(who, ": got ", what, " of dtype ", x.dtype(), " but its weight is ", weight.dtype(),
         "; use cast(x, DType::", weight.dtype(), ")");
  }
  require_features(who, what, x, weight.shape(-1));
  if (x.device() != weight.device()) {
    fail(who, ": got ", what, " on ", x.device(), " but its weight is on ", weight.device(),
         "; move one with to(x, device)");
  }
}

}  // namespace weft::detail
