#include <weft/core/ir/op.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/indexing.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/movement.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/key_value_cache.h>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "KeyValueCache";

Tensor empty_keys(int64_t batch, int64_t capacity, int64_t key_heads, int64_t head_width, DType dtype) {
  detail::require_size(kName, "batch", batch);
  detail::require_size(kName, "capacity", capacity);
  detail::require_size(kName, "key_heads", key_heads);
  detail::require_size(kName, "head_width", head_width);
  if (!is_floating(dtype)) fail(kName, ": cannot hold dtype ", dtype, "; choose f32, f64, bf16 or f16");
  return zeros({batch, capacity, key_heads, head_width}, dtype);
}

void check_entries(std::string_view what, const Tensor& entries, const Tensor& slots) {
  detail::require_defined(kName, what, entries);
  if (entries.rank() != 4 || entries.shape().with(1, slots.shape(1)) != slots.shape() ||
      entries.dtype() != slots.dtype()) {
    fail(kName, ": got a ", what, " of ", entries.dtype(), entries.shape(), " but needs ", slots.dtype(), "[",
         slots.shape(0), ", tokens, ", slots.shape(2), ", ", slots.shape(3),
         "] ([batch, tokens, key_heads, width])");
  }
}

/// `slots`, once they are known to exist. Inside a transform that is when the call runs.
Tensor checked_slots(const Tensor& slots, int64_t capacity) {
  return detail::emit(detail::Op::check_indices, {slots},
                      detail::BoundAttrs{detail::IndexKind::cache_slot, capacity});
}

}  // namespace

KeyValueCache::KeyValueCache(int64_t batch, int64_t capacity, int64_t key_heads, int64_t head_width,
                             const KeyValueCacheOptions& options)
    : keys(empty_keys(batch, capacity, key_heads, head_width, options.dtype)),
      values(zeros({batch, capacity, key_heads,
                    detail::require_size(kName, "value_width", options.value_width.value_or(head_width))},
                   options.dtype)),
      position(zeros({}, DType::i32)) {}

KeyValueCache::Contents KeyValueCache::append(const Tensor& key, const Tensor& value) const {
  check_entries("key", key, keys.value());
  check_entries("value", value, values.value());
  const int64_t tokens = key.shape(1);
  if (value.shape(1) != tokens) {
    fail(kName, ": got a key of shape ", key.shape(), " and a value of shape ", value.shape(),
         "; they must hold the same number of tokens (axis 1)");
  }

  const DeviceScope beside_slots(keys.value().device());
  const Tensor slots = checked_slots(next_positions(tokens), capacity());
  Contents contents{.keys = scatter(keys.value(), slots, key, 1),
                    .values = scatter(values.value(), slots, value, 1),
                    .mask = arange(capacity()) <= expand_dims(slots, 1)};
  keys.assign(contents.keys);
  values.assign(contents.values);
  position.assign(position.value() + tokens);
  return contents;
}

Tensor KeyValueCache::next_positions(int64_t tokens) const {
  const Tensor first = position.value();
  const DeviceScope beside_slots(first.device());
  return first + arange(tokens);
}

void KeyValueCache::reset() const {
  // The mask alone would not hide a NaN left in an old slot: its weight of 0 times NaN is NaN.
  for (const Cache* part : {&keys, &values, &position}) part->assign(zeros_like(part->value()));
}

}  // namespace weft::nn
