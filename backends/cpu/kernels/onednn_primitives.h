#pragma once

#include <oneapi/dnnl/dnnl.hpp>

// What the kernels that are made of oneDNN's primitives have in common.
namespace weft::detail::cpu {

/// Never destroyed: kernels in static storage may outlive any other object.
inline const dnnl::engine& engine() {
  static const dnnl::engine& instance = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return instance;
}

inline dnnl::primitive_attr with_our_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

inline dnnl::memory wrap(const dnnl::memory::desc& layout, const void* data) {
  return {layout, engine(), const_cast<void*>(data)};
}

}  // namespace weft::detail::cpu
