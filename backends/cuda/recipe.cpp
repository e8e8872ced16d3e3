#include <weft/backends/cuda/loops/loop.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/graph/compiler/kernel_ops.h>

#include <algorithm>
#include <bit>

namespace weft::detail::cuda {
namespace {

Step loop_over(const Shape& shape, const std::vector<View>& inputs, const std::vector<View>& outputs,
               Recipe::Formula formula, std::optional<Reduction> reduction) {
  KernelBuilder builder;
  Step step;
  std::vector<Expr> values;
  for (const View& input : inputs) {
    step.inputs.push_back(input.broadcast(shape));
    values.push_back(unpack(builder.load(input.dtype, input.buffer == kCountingBuffer), input.dtype));
  }
  const std::vector<Expr> results = formula(values);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = outputs[i].dtype;
    step.outputs.push_back(outputs[i].broadcast(shape));
    builder.store(dtype,
                  pack(expand_elementwise(Op::cast, {&results[i], 1}, results[i].type(), dtype), dtype));
  }
  step.kernel = std::make_shared<const Kernel>(builder.finish(reduction));
  return step;
}

std::vector<Expr> unchanged(std::span<const Expr> inputs) { return {inputs.begin(), inputs.end()}; }

}  // namespace

Recipe::Recipe(const Step& step, const Target& target)
    : target_{target.gpu, target.kernels, target.options, {}}, input_count_(step.inputs.size()) {
  for (const std::vector<View>* views : {&step.inputs, &step.outputs}) {
    for (View view : *views) {
      target_.alignments.push_back(target.alignment_of(view));
      view.buffer = static_cast<BufferId>(operands_.size());
      view.offset = 0;
      operands_.push_back(view);
    }
  }
}

View Recipe::scratch(const TensorType& type) {
  scratch_offsets_.push_back(std::exchange(scratch_bytes_, scratch_bytes_ + aligned_size(type.bytes())));
  target_.alignments.push_back(kVectorBytes);
  return View::dense(static_cast<BufferId>(target_.alignments.size() - 1), type);
}

void Recipe::map(const std::vector<View>& inputs, const std::vector<View>& outputs, Formula formula) {
  add(loop_over(outputs.front().shape, inputs, outputs, formula, std::nullopt));
}

void Recipe::map_and_sum(const Shape& shape, const std::vector<View>& inputs, const std::vector<View>& totals,
                         Formula formula) {
  if (shape.elements() == 0) {
    for (const View& total : totals) fill(total, 0);
    return;
  }
  const Step step = loop_over(shape, inputs, totals, formula, Reduction::sum);
  add(prepare_loop(step, target_, totals.size()), step);
}

void Recipe::copy(const View& from, const View& to) {
  if (from.dtype != to.dtype) return map({from}, {to}, &unchanged);
  Program program;
  program.add_copy(from.broadcast(to.shape), to);
  for (const Step& step : program.steps) add(step);
}

void Recipe::fill(const View& to, double value) {
  KernelBuilder builder;
  const Expr constant = builder.constant(DType::f64, value);
  builder.store(to.dtype, pack(expand_elementwise(Op::cast, {&constant, 1}, DType::f64, to.dtype), to.dtype));
  add({.kernel = std::make_shared<const Kernel>(builder.finish()), .outputs = {to}});
}

void Recipe::sum(const View& from, const View& to) { map_and_sum(from.shape, {from}, {to}, &unchanged); }

void Recipe::matmul(const View& a, const View& b, const View& to) {
  add({.op = &def_of(Op::matmul), .attrs = MatmulAttrs{}, .inputs = {a, b}, .outputs = {to}});
}

void Recipe::kernel(const KernelSource& source, Grid grid, const std::vector<Argument>& arguments) {
  if (grid.x == 0 || grid.y == 0) return;
  std::vector<int64_t> fields;
  std::vector<View> views;
  std::vector<size_t> addresses;  // which field each view's goes in
  for (const Argument& argument : arguments) {
    if (const auto* view = std::get_if<View>(&argument)) {
      views.push_back(*view);
      addresses.push_back(fields.size());
      fields.push_back(0);
    } else if (const auto* numbers = std::get_if<std::vector<int64_t>>(&argument)) {
      fields.insert(fields.end(), numbers->begin(), numbers->end());
    } else {
      fields.push_back(std::get<int64_t>(argument));
    }
  }
  // The GPU's lock lets one copy of the fields serve every call.
  auto queue = [kernel = &target_.kernels.request(source, fields.size()), grid, fields,
                addresses](const Call& call) mutable {
    for (size_t i = 0; i < addresses.size(); ++i)
      fields[addresses[i]] = std::bit_cast<int64_t>(call.operands[i]);
    kernel->launch(call.stream, grid, fields);
  };
  add({.queue = std::move(queue)}, views);
}

Recipe::Place Recipe::place_of(const View& view) const {
  if (view.buffer == kCountingBuffer) return {Place::kNowhere, view.offset};
  const int64_t offset = view.offset * size_of(view.dtype);
  if (view.buffer < std::ssize(operands_)) return {view.buffer, offset};
  return {Place::kScratch, scratch_offsets_.at(view.buffer - operands_.size()) + offset};
}

void Recipe::add(Launch launch, std::span<const View> operands) {
  if (!launch.queue) return;
  Part& part = parts_.emplace_back(Part{std::move(launch), {}});
  for (const View& view : operands) part.places.push_back(place_of(view));
}

void Recipe::add(Launch launch, const Step& step) {
  std::vector<View> operands = step.inputs;
  operands.insert(operands.end(), step.outputs.begin(), step.outputs.end());
  add(std::move(launch), operands);
}

Launch Recipe::finish() {
  Launch whole;
  if (parts_.empty()) return whole;
  for (const Part& part : parts_) {
    whole.workspace_bytes = std::max(whole.workspace_bytes, scratch_bytes_ + part.launch.workspace_bytes);
    whole.is_capturable = whole.is_capturable && part.launch.is_capturable;
  }
  whole.queue = [parts = std::move(parts_), scratch_bytes = scratch_bytes_](const Call& call) {
    SmallVector<std::byte*, 32> operands;
    for (const auto& [launch, places] : parts) {
      operands.clear();
      for (const auto [operand, offset] : places) {
        const std::byte* start =
            operand >= 0 ? call.operands[operand] : (operand == Place::kScratch ? call.workspace : nullptr);
        operands.push_back(std::bit_cast<std::byte*>(std::bit_cast<intptr_t>(start) + offset));
      }
      launch.queue({call.stream, span_of(operands), call.workspace + scratch_bytes});
    }
  };
  return whole;
}

}  // namespace weft::detail::cuda
