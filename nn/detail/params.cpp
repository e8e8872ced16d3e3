#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>

namespace weft::detail {

Param make_param(std::string_view layer, const nn::Initializer& initializer, const Tensor& key,
                 const Shape& shape, DType dtype) {
  if (!is_floating(dtype)) {
    fail(layer, ": cannot make parameters of dtype ", dtype, "; choose f32, f64, bf16 or f16");
  }
  const Tensor value = initializer(key, shape, dtype);
  require_defined(layer, "the initializer's result", value);
  if (value.shape() != shape || value.dtype() != dtype) {
    fail(layer, ": the initializer gave ", value.dtype(), value.shape(), " but was asked for ", dtype, shape);
  }
  return Param(to(value, default_device()));
}

}  // namespace weft::detail
