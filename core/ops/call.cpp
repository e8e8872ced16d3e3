#include <weft/core/ir/graph.h>
#include <weft/core/ops/families.h>

#include <algorithm>

namespace weft::detail {
namespace {

const Graph& body_of(const Attrs& attrs) { return std::get<CallAttrs>(attrs).body.graph(); }

TensorTypes infer_call(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const Graph& body = body_of(attrs);
  const auto type_in_body = [&](ValueId input) -> const TensorType& { return body.values[input]; };
  if (!std::ranges::equal(inputs, body.inputs, {}, {}, type_in_body)) {
    fail(name, ": got (", join(inputs), "), but the body takes (", join(body.types_of(body.inputs)), ")");
  }
  return body.types_of(body.outputs);
}

// Its definition is its body, inlined. That is also how it is differentiated.
constexpr std::array kOps{
    OpDef{.id = Op::call,
          .name = "call",
          .kind = OpKind::composite,
          .infer = infer_call,
          .decomposition = [](TensorSpan inputs,
                              const Attrs& attrs) { return evaluate(body_of(attrs), inputs); }},
};

}  // namespace

std::span<const OpDef> call_ops() { return kOps; }

}  // namespace weft::detail
