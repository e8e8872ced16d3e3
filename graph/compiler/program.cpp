#include <weft/graph/compiler/kernel_builder.h>
#include <weft/graph/compiler/program.h>

#include <algorithm>

namespace weft::detail {
namespace {

bool fits(const View& view, const BufferInfo& buffer) {
  int64_t lowest = view.offset;
  int64_t highest = view.offset;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    (view.strides[axis] < 0 ? lowest : highest) += (view.shape[axis] - 1) * view.strides[axis];
  }
  return lowest >= 0 && (highest + 1) * size_of(view.dtype) <= buffer.bytes;
}

}  // namespace

bool Step::is_dense_copy() const {
  return kernel && kernel->is_copy() && inputs[0].dtype == outputs[0].dtype && inputs[0].is_dense() &&
         outputs[0].is_dense();
}

BufferId Program::add_buffer(const BufferInfo& info) {
  buffers.push_back(info);
  return static_cast<BufferId>(buffers.size() - 1);
}

void Program::add_copy(const View& from, const View& to) {
  if (to.shape.elements() == 0) return;
  KernelBuilder builder;
  builder.store(to.dtype, builder.load(from.dtype, from.buffer == kCountingBuffer));
  steps.push_back(
      {.kernel = std::make_shared<const Kernel>(builder.finish()), .inputs = {from}, .outputs = {to}});
}

std::string to_string(const Program& program) {
  std::vector<const Kernel*> kernels;
  std::string text;
  for (const Step& step : program.steps) {
    auto known = kernels.end();
    if (step.kernel) {
      known = std::ranges::find_if(kernels, [&](const Kernel* kernel) { return *kernel == *step.kernel; });
      if (known == kernels.end()) known = kernels.insert(known, step.kernel.get());
    }
    const std::string name =
        step.kernel ? concat("loop", known - kernels.begin()) : concat(step.op->name, describe(step.attrs));
    text += concat(join(step.outputs), " = ", name, '(', join(step.inputs), ")\n");
  }
  for (size_t i = 0; i < kernels.size(); ++i) text += concat("loop", i, " {\n", *kernels[i], "}\n");
  return text;
}

void verify(const Program& program) {
  std::vector<bool> is_written(program.buffers.size());
  const auto check = [&](const View& view, bool writes) {
    if (view.buffer == kCountingBuffer || view.shape.elements() == 0) return;
    const BufferInfo& buffer = program.buffers.at(view.buffer);
    const bool is_input = buffer.role == BufferInfo::Role::input;
    if (!fits(view, buffer)) fail("verify: ", view, " reaches outside its ", buffer.bytes, " bytes");
    if (writes && is_input) fail("verify: the input ", view, " is written");
    if (!writes && !is_input && !is_written[view.buffer])
      fail("verify: ", view, " is read before it is written");
    is_written[view.buffer] = true;
  };
  for (const Step& step : program.steps) {
    for (const View& view : step.inputs) check(view, false);
    for (const View& view : step.outputs) check(view, true);
  }
}

}  // namespace weft::detail
