#include <weft/backends/cuda/effects.h>
#include <weft/backends/cuda/failures.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/backends/cuda/transfers.h>
#include <weft/core/ops/effects.h>

namespace weft::detail::cuda {

Launch prepare_print(const Step& step, const Target& target) {
  TensorTypes types;
  for (const View& input : step.inputs) types.push_back(input.type());
  const auto print = [&gpu = target.gpu, attrs = step.attrs, types](const Call& call) {
    gpu.service<Failures>().throw_if_any();  // nothing after a failure is printed
    std::vector<std::vector<std::byte>> copies;
    std::vector<const void*> elements;
    for (size_t i = 0; i < types.size(); ++i) {
      elements.push_back(copies.emplace_back(types[i].bytes()).data());
      download(gpu, call.at(i), copies.back().data(), types[i].bytes());
    }
    perform_effect(Op::print, attrs, span_of(types), elements);
  };
  return {.queue = print, .is_capturable = false};
}

Launch prepare_check_nan(const Step& step, const Target& target) {
  Recipe recipe(step, target);
  const View x = recipe.input(0);
  auto& failures = target.gpu.service<Failures>();
  recipe.kernel(instance_of("CheckNan", device_type(x.dtype)), Grid::covering(x.shape.elements()),
                {x, x.shape.elements(), failures.address(), Failures::kMessageCode,
                 failures.number_of(std::get<MessageAttrs>(step.attrs).message)});
  return recipe.finish();
}

}  // namespace weft::detail::cuda
