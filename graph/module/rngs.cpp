#include <weft/core/ops.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/module/rngs.h>

namespace weft {

namespace {

Tensor zero_count_for(const Tensor& key) {
  if (key.shape() != Shape{2} || key.dtype() != DType::u32) {
    fail("Rngs: the key is ", key.dtype(), key.shape(),
         ", but must be u32[2]; pass a seed or random::key(seed)");
  }
  const DeviceScope scope(key.device());
  return zeros({}, DType::u32);
}

}  // namespace

Rngs::Rngs(uint64_t seed) : Rngs(random::key(seed)) {}

Rngs::Rngs(const Tensor& first_key) : key(first_key), count(zero_count_for(first_key)) {}

Tensor Rngs::operator()() const {
  const Tensor drawn = count.value();
  count.assign(drawn + 1);
  return detail::CellScope::current().vary_key(detail::VariableAccess::cell(count),
                                               random::fold_in(key.value(), drawn));
}

}  // namespace weft
