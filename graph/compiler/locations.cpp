#include <weft/graph/compiler/locations.h>

#include <algorithm>

namespace weft::detail {

Locator::Locator(const Plan& plan, TensorSpan constants)
    : plan_(plan),
      constants_(constants),
      argument_count_(static_cast<int32_t>(
          std::ranges::count(plan.program.buffers, BufferInfo::Role::input, &BufferInfo::role) -
          std::ssize(constants))) {}

Location Locator::locate(const View& view) const {
  if (view.buffer == kCountingBuffer) return {Location::kAbsolute, view.offset};
  const int64_t offset = view.offset * size_of(view.dtype);
  const BufferInfo& buffer = plan_.program.buffers[view.buffer];
  if (buffer.role == BufferInfo::Role::temporary)
    return {Location::kArena, plan_.offsets[view.buffer] + offset};
  if (buffer.role == BufferInfo::Role::output) return {argument_count_ + buffer.position, offset};
  if (buffer.position < argument_count_) return {buffer.position, offset};
  const void* constant = data_of("compile", constants_[buffer.position - argument_count_]);
  return {Location::kAbsolute, reinterpret_cast<intptr_t>(constant) + offset};
}

}  // namespace weft::detail
