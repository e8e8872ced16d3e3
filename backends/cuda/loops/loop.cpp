#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/loops/loop.h>
#include <weft/backends/cuda/loops/source.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/graph/compiler/kernel_builder.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// A thread of a reduction has at least about this many terms, unless the GPU would otherwise be idle.
constexpr int64_t kTermsPerThread = 8;

/// The last few of its ops, which say most about what it is for.
std::string label_of(const Step& step) {
  constexpr size_t kMostNames = 3;
  std::string label = "loop";
  for (const Op op : span_of(step.fused).last(std::min(step.fused.size(), kMostNames)))
    label += concat('_', def_of(op).name);
  return label;
}

/// How the threads share `results` items of `terms` each.
struct Teams {
  int64_t bits = 0;
  Grid grid;

  Teams(int64_t results, int64_t terms, bool along_rows, const Gpu& gpu) {
    const int64_t to_fill = divide_up(threads_to_fill(gpu), results);
    if (along_rows) {
      bits = team_bits_for(std::max(terms / kTermsPerThread, std::min(terms, to_fill)));
    } else {
      constexpr int64_t kFewestNeighbours = 8;  // so that they read whole cache lines together
      const int64_t room = kBlockThreads >> team_bits_for(std::min(results, kFewestNeighbours));
      bits = team_bits_for(std::min({divide_up(terms, kTermsPerThread), to_fill, room}));
    }
    grid = Grid::covering(results << bits);
    // Splitting costs a second launch, so a thread must have a good many terms to share out.
    const int64_t shares = (terms >> bits) / kTermsPerThread;
    if (shares >= 4) grid.y = std::min(shares, divide_up(to_fill, int64_t{1} << bits));
  }
};

/// Combines the rows of each of `parts` [rows, results] into the one of `totals` beside it.
void add_second_pass(Recipe& recipe, Reduction reduction, std::span<const View> parts,
                     std::span<const View> totals) {
  KernelBuilder builder;
  Step step;
  for (size_t i = 0; i < parts.size(); ++i) {
    builder.store(parts[i].dtype, builder.load(parts[i].dtype));
    step.inputs.push_back(parts[i]);
    step.outputs.push_back({totals[i].buffer, totals[i].dtype, totals[i].offset, parts[i].shape, {0, 1}});
  }
  step.kernel = std::make_shared<const Kernel>(builder.finish(reduction));
  recipe.add(prepare_loop(step, recipe.target(), totals.size()), step);
}

}  // namespace

Launch prepare_loop(const Step& step, const Target& target, size_t totals) {
  if (step.outputs.front().shape.elements() == 0) return {};
  if (!step.kernel->reduction) totals = 0;
  Recipe recipe(step, target);
  const std::span operands = recipe.operands().first(recipe.operands().size() - totals);
  const std::span results = recipe.operands().last(totals);
  const LoopLayout layout(operands, totals > 0 ? &results.front() : nullptr, recipe.target());
  const LoopSource source(*step.kernel, totals, layout);

  const std::vector<int64_t> kept = space_fields(layout.sizes(0, layout.kept));
  std::vector<Recipe::Argument> arguments{kept};
  Grid grid = Grid::covering(kept.front());
  std::vector<View> parts;
  if (totals > 0) {
    const std::vector<int64_t> reduced = space_fields(layout.sizes(layout.kept, layout.axes.size()));
    const bool along_rows = layout.packed >= layout.kept;
    const Teams teams(kept.front(), reduced.front(), along_rows, target.gpu);
    grid = teams.grid;
    arguments.insert(arguments.end(), {reduced, teams.bits});
    const Shape of_parts{grid.y, kept.front() * (along_rows ? 1 : layout.width)};
    for (const View& result : results)
      arguments.emplace_back(grid.y > 1 ? parts.emplace_back(recipe.scratch({of_parts, result.dtype}))
                                        : result);
  }
  arguments.insert(arguments.end(), operands.begin(), operands.end());
  arguments.emplace_back(source.strides);
  recipe.kernel({label_of(step), source.code}, grid, arguments);
  if (!parts.empty()) add_second_pass(recipe, *step.kernel->reduction, parts, results);

  Launch launch = recipe.finish();
  if (step.is_dense_copy()) {
    launch.queue = [copy = std::move(launch.queue)](const Call& call) {
      if (call.at(0) != call.at(1)) copy(call);
    };
  }
  return launch;
}

}  // namespace weft::detail::cuda
