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
  detail::Link link = detail::links_of(whole_tree(AverageGradients{})).front();
  link.averaging = {group, detail::require_size("average_gradients", "bucket_bytes", options.bucket_bytes)};
  return detail::chain_of({link});
}

Transformation sharded(const Transformation& transformation) {
  std::vector<detail::Link> links = detail::links_of(transformation);
  for (detail::Link& link : links) link.is_sharded = link.tensor_rule() != nullptr && !link.keeps_weights;
  return detail::chain_of(std::move(links));
}

}  // namespace weft::optim
