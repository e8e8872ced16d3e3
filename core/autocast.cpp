#include <weft/core/autocast.h>
#include <weft/core/error.h>

#include <utility>

// The policy only adds casts where a product is first applied. Code that restates ops which have been applied
// already (gradient rules, decompositions) switches it off.
namespace weft {
namespace {
thread_local DType f32_products = DType::f32;
}  // namespace

AutocastScope::AutocastScope(DType dtype) : previous_(std::exchange(f32_products, dtype)) {}

AutocastScope::~AutocastScope() { f32_products = previous_; }

AutocastScope autocast(DType dtype) {
  if (dtype != DType::bf16 && dtype != DType::f32) {
    fail("autocast: got ", dtype, ", but needs bf16, or f32 to switch it off",
         dtype == DType::f16 ? "; small gradients would vanish in f16" : "");
  }
  return AutocastScope(dtype);
}

DType product_dtype(DType dtype) { return dtype == DType::f32 ? f32_products : dtype; }

}  // namespace weft
