#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/transforms/linearize.h>
#include <weft/graph/transforms/subgraph_gradients.h>
#include <weft/graph/transforms/tape.h>

#include <algorithm>

namespace weft::detail {
namespace {

/// For a body whose inputs are the node's from `first_input` on.
LinearizeRequest request_for(const Subgraph& body, const VjpArgs& args, size_t first_input = 0) {
  const auto wanted = args.wanted.subspan(first_input);
  LinearizeRequest request{body, args.inputs[0].device(), {wanted.begin(), wanted.end()}};
  for (const Tensor& cotangent : args.cotangents) request.has_cotangent.push_back(cotangent.defined());
  return request;
}

Tensors defined_among(TensorSpan tensors) {
  Tensors defined;
  std::ranges::copy_if(tensors, std::back_inserter(defined), &Tensor::defined);
  return defined;
}

/// `tensors` at the places where `is_present`, and undefined ones between.
template <class Flags>
Tensors spread(TensorSpan tensors, const Flags& is_present) {
  Tensors all;
  for (auto next = tensors.begin(); const bool present : is_present)
    all.push_back(present ? *next++ : Tensor());
  return all;
}

Tensors residuals_of(const Linearized& passes, Op op, TensorSpan inputs, const Attrs& forward) {
  if (passes.residuals.empty()) return {};
  const Tensors outputs = apply_op(def_of(op), inputs, forward);
  Tensors residuals;
  for (const size_t position : passes.residuals) residuals.push_back(outputs[position]);
  return residuals;
}

Tensors through_call(const CallAttrs& call, const VjpArgs& args) {
  LinearizeRequest request = request_for(call.body, args);
  request.recompute = call.recompute;
  const auto passes = linearize(std::move(request));
  const Tensors residuals = residuals_of(*passes, Op::call, args.inputs, CallAttrs{passes->forward});
  const Tensors inputs =
      joined({args.inputs, span_of(residuals), span_of(defined_among(args.cotangents)), passes->captures});
  return spread(span_of(apply_op(def_of(Op::call), span_of(inputs), CallAttrs{passes->backward})),
                args.wanted);
}

// The branch that was taken runs again. Keeping residuals instead would mean making dummies for the other
// branch's.
Tensors through_cond(const CondAttrs& cond, const VjpArgs& args) {
  const auto backward = [&](const Subgraph& branch) {
    LinearizeRequest request = request_for(branch, args, 1);
    request.recompute = true;
    const auto passes = linearize(std::move(request));
    const Tensors inputs =
        joined({args.inputs.subspan(1), span_of(defined_among(args.cotangents)), passes->captures});
    return evaluate(passes->backward.graph(), span_of(inputs));
  };
  const Tensors gradients = apply_cond(
      args.inputs[0], [&] { return backward(cond.if_true); }, [&] { return backward(cond.if_false); });
  return spread(span_of(gradients), args.wanted);
}

/// The gradient of a scan is a scan the other way. It carries the carries' cotangents and running totals for
/// the constants, and stacks the cotangents of the sequences.
class ScanGradient {
 public:
  ScanGradient(const ScanAttrs& scan, const VjpArgs& args)
      : scan_(scan), args_(args), request_(request_for(scan.body, args)) {
    // Any float carry may pass a gradient from one turn to another, whatever is wanted of the first or last.
    request_.carries = scan.carries;
    for (size_t i = 0; i < scan.carries; ++i) {
      request_.wanted[i] = request_.has_cotangent[i] = is_floating(args.inputs[i].dtype());
    }
    passes_ = linearize(request_);
  }

  Tensors run() {
    const Tensors residuals = residuals_of(*passes_, Op::scan, args_.inputs,
                                           with_subgraphs(scan_, std::span(&passes_->forward, 1)));
    Tensors carries;
    for (size_t i = 0; i < scan_.carries; ++i) {
      if (request_.wanted[i])
        carries.push_back(args_.cotangents[i].defined() ? args_.cotangents[i] : zeros_like(args_.inputs[i]));
    }
    carried_ = carries.size();
    for (size_t i = first_constant(); i < args_.inputs.size(); ++i) {
      if (request_.wanted[i])
        carries.push_back(zeros_like(args_.inputs[i], widen_half(args_.inputs[i].dtype())));
    }
    totals_ = carries.size() - carried_;
    const Tensors sequences =
        joined({args_.inputs.subspan(scan_.carries, scan_.sequences), span_of(residuals),
                span_of(defined_among(args_.cotangents.subspan(scan_.carries)))});

    const Tensors results = apply_scan(span_of(carries), span_of(sequences), scan_.length, !scan_.reverse,
                                       request_.device, [&](TensorSpan inputs) { return turn(inputs); });
    const TensorSpan all = span_of(results);
    Tensors gradients = spread(span_of(joined({all.first(carried_), all.subspan(carried_ + totals_),
                                               all.subspan(carried_, totals_)})),
                               request_.wanted);
    for (size_t i = first_constant(); i < gradients.size(); ++i) {
      if (request_.wanted[i]) gradients[i] = cast(gradients[i], args_.inputs[i].dtype());
    }
    return gradients;
  }

 private:
  size_t first_constant() const { return scan_.carries + scan_.sequences; }

  Tensors turn(TensorSpan inputs) const {
    const TensorSpan totals = inputs.subspan(carried_, totals_);
    const TensorSpan entries = inputs.subspan(carried_ + totals_, scan_.sequences);
    const TensorSpan later =
        inputs.subspan(carried_ + totals_ + scan_.sequences);  // residuals, then cotangents
    const size_t residuals = passes_->residuals.size();
    const Tensors operands = joined({entries, args_.inputs.subspan(first_constant()), later.first(residuals),
                                     inputs.first(carried_), later.subspan(residuals), passes_->captures});
    const Tensors gradients = evaluate(passes_->backward.graph(), span_of(operands));

    const size_t first_total = gradients.size() - totals_;
    Tensors added;
    for (size_t i = 0; i < totals_; ++i) added.push_back(totals[i] + gradients[first_total + i]);
    return joined({span_of(gradients).first(carried_), span_of(added),
                   span_of(gradients).first(first_total).subspan(carried_)});
  }

  const ScanAttrs& scan_;
  const VjpArgs& args_;
  LinearizeRequest request_;
  std::shared_ptr<const Linearized> passes_;
  size_t carried_ = 0;
  size_t totals_ = 0;
};

Tensors through_custom_gradient(const CustomGradientAttrs& custom, const VjpArgs& args) {
  const Graph& backward = custom.backward.graph();
  const size_t first_constant = backward.outputs.size();  // as many as the results and arguments together
  const size_t arguments = first_constant - custom.results;
  Tensors inputs = joined({args.cotangents, args.outputs, args.inputs.subspan(custom.results, arguments)});
  for (size_t i = 0; i < custom.results; ++i) {
    if (!inputs[i].defined()) inputs[i] = zeros_like(args.outputs[i]);
  }
  Tape tape;
  for (size_t i = first_constant; i < args.inputs.size(); ++i)
    inputs.push_back(args.wanted[i] ? tape.watch(args.inputs[i]) : args.inputs[i]);
  const Tensors outputs = evaluate(backward, span_of(inputs));
  const std::vector<Tensor> of_constants =
      tape.backward(span_of(outputs).subspan(arguments), args.cotangents);
  return joined({std::vector<Tensor>(custom.results), span_of(outputs).first(arguments),
                 span_of(spread(of_constants, args.wanted.subspan(first_constant)))});
}

}  // namespace

Tensors pull_back_through_subgraphs(const VjpArgs& args) {
  if (const auto* call = std::get_if<CallAttrs>(&args.attrs)) return through_call(*call, args);
  if (const auto* cond = std::get_if<CondAttrs>(&args.attrs)) return through_cond(*cond, args);
  if (const auto* scan = std::get_if<ScanAttrs>(&args.attrs)) return ScanGradient(*scan, args).run();
  if (const auto* custom = std::get_if<CustomGradientAttrs>(&args.attrs))
    return through_custom_gradient(*custom, args);
  fail(
      "grad: a while_loop with no bound cannot be differentiated, because the memory for its turns cannot be "
      "planned; ",
      "give it {.max_steps = n}, or use scan");
}

}  // namespace weft::detail
