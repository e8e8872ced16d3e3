#include <weft/core/checks.h>
#include <weft/core/elements.h>
#include <weft/core/ops/common.h>
#include <weft/core/ops/effects.h>
#include <weft/core/ops/fail_if.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace weft {

using namespace detail;

namespace {

constexpr OpDef effect(Op id, std::string_view name, bool checks_values) {
  return {.id = id,
          .name = name,
          .kind = OpKind::effect,
          .checks_values = checks_values,
          .blocks_gradient = true,
          .infer = [](std::string_view /*name*/, TypeSpan /*inputs*/, const Attrs& /*attrs*/) {
            return TensorTypes();
          }};
}

constexpr std::array kOps{effect(Op::print, "print", false), effect(Op::check_nan, "check_nan", true)};

bool holds_nan(const TensorType& type, const void* elements) {
  return with_element_type(type.dtype, [&]<class T>() {
    return std::ranges::any_of(std::span(static_cast<const T*>(elements), type.shape.elements()),
                               [](T element) { return std::isnan(convert_element<double>(element)); });
  });
}

}  // namespace

std::span<const OpDef> detail::effect_ops() { return kOps; }

void detail::perform_effect(Op op, const Attrs& attrs, TypeSpan types,
                            std::span<const void* const> elements) {
  std::string text = std::get<MessageAttrs>(attrs).message;
  if (op == Op::check_nan) {
    if (holds_nan(types[0], elements[0])) throw ValueError(text);
    return;
  }
  const DeviceScope host(Device::cpu());
  for (size_t i = 0; i < types.size(); ++i) {
    const std::span bytes(static_cast<const std::byte*>(elements[i]), types[i].bytes());
    text += concat(types[i].shape.rank() > 1 ? '\n' : ' ', from_bytes(types[i].shape, types[i].dtype, bytes));
  }
  std::cerr << text + '\n';  // in one piece, so that threads do not interleave
}

void debug_print(std::string_view label, const std::vector<Tensor>& tensors) {
  apply_op(def_of(Op::print), tensors, MessageAttrs{std::string(label)});
}

void fail_if(const Tensor& condition, std::string_view message) {
  require_defined("fail_if", "the condition", condition);
  if (condition.dtype() != DType::bool_)
    fail("fail_if: the condition is ", condition.dtype(), ", but must be bool; compare it with something");
  const Tensor flag = where(condition, full_like(condition, std::nan(""), DType::f32), 0);
  apply_op(def_of(Op::check_nan), std::span(&flag, 1), MessageAttrs{std::string(message)});
}

}  // namespace weft
