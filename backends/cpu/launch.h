#pragma once

#include <weft/graph/compiler/program.h>

#include <cstddef>
#include <functional>

namespace weft::detail::cpu {

/// The address of each of a step's views: its inputs and then its outputs.
class Operands {
 public:
  explicit Operands(std::byte* const* addresses) : addresses_(addresses) {}

  template <class T = float>
  T* at(size_t position) const {
    return reinterpret_cast<T*>(addresses_[position]);
  }
  std::byte* const* data() const { return addresses_; }

 private:
  std::byte* const* addresses_;
};

/// A step with all its choices made. It may run on several threads at once.
using Launch = std::function<void(Operands)>;

/// Whether this composite has a kernel here.
bool claims(const OpDef& op, TypeSpan inputs);

/// Whether the kernel for `op` can read input `position` with these strides. All can read dense views.
bool accepts(const OpDef& op, size_t position, const View& view);

/// The scratch memory that the step's kernel takes from the arena.
int64_t workspace_bytes(const Step& step);

Launch prepare(const Step& step);

}  // namespace weft::detail::cpu
