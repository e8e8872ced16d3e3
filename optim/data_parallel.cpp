#include <weft/core/checks.h>
#include <weft/optim/data_parallel.h>

namespace weft::optim {
namespace {

/// Holds the place in a chain. The averaging itself needs to know more than a rule is told.
struct AverageGradients {
  static State update(const State& grads, const TreeStep& /*step*/) { return grads; }
};

}  // namespace

Transformation average_gradients(const distributed::Group& group, const GradientAveragingOptions& options) {
  detail::Link link = whole_tree(AverageGradients{}).links().front();
  link.averaging = {group, detail::require_size("average_gradients", "bucket_bytes", options.bucket_bytes)};
  return Transformation({link});
}

Transformation sharded(const Transformation& transformation) {
  std::vector<detail::Link> links = transformation.links();
  for (detail::Link& link : links) link.is_sharded = link.tensor_rule() != nullptr && !link.keeps_weights;
  return Transformation(std::move(links));
}

}  // namespace weft::optim
