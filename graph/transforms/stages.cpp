#include <weft/graph/compiler/draw.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/stage.h>
#include <weft/graph/transforms/stages.h>

namespace weft {

using detail::Stage;

int64_t Stage::peak_bytes() const {
  const detail::Graph& graph = closure.graph;
  int64_t bytes = executable->arena_bytes();
  const auto passed = std::span(graph.inputs).first(graph.inputs.size() - closure.captures.size());
  for (const detail::ValueId input : passed) bytes += graph.values[input].bytes();
  for (const detail::ValueId output : graph.outputs) bytes += graph.values[output].bytes();
  for (const detail::Donation& donation : options.donations)
    bytes -= graph.values[graph.outputs[donation.output]].bytes();
  return bytes;
}

Traced Traced::simplify() const {
  detail::verify(stage_->closure.graph);
  return Traced(std::make_shared<const Stage>(
      Stage{stage_->device, stage_->options, {.graph = detail::simplify(stage_->closure.graph)}}));
}

Lowered Traced::lower() const {
  detail::verify(stage_->closure.graph);
  detail::Closure lowered = detail::backend_of(stage_->device).lower(stage_->closure.graph);
  return Lowered(std::make_shared<const Stage>(Stage{stage_->device, stage_->options, std::move(lowered)}));
}

Compiled Lowered::compile() const {
  detail::verify(stage_->closure.graph);
  auto compiled = std::make_shared<Stage>(*stage_);
  compiled->executable = detail::backend_of(stage_->device).compile(stage_->closure, stage_->options);
  return Compiled(std::move(compiled));
}

int64_t Compiled::kernels() const { return stage_->executable->kernel_count(); }

int64_t Compiled::arena_bytes() const { return stage_->executable->arena_bytes(); }

int64_t Compiled::peak_bytes() const { return stage_->peak_bytes(); }

std::string to_string(const Traced& traced) { return to_string(traced.stage_->closure.graph); }

std::string to_string(const Lowered& lowered) { return to_string(lowered.stage_->closure.graph); }

std::string to_string(const Compiled& compiled) { return compiled.stage_->executable->describe(); }

std::string to_dot(const Traced& traced) { return to_dot(traced.stage_->closure.graph); }

std::string to_dot(const Lowered& lowered) { return to_dot(lowered.stage_->closure.graph); }

std::string to_dot(const Compiled& compiled) { return compiled.stage_->executable->draw(); }

}  // namespace weft
