#include <weft/backends/cuda/cudnn/engines.h>
#include <weft/backends/cuda/cudnn/plan.h>
#include <weft/backends/cuda/cudnn/tuning.h>
#include <weft/backends/cuda/disk_cache.h>
#include <weft/core/lru_cache.h>

#include <algorithm>

namespace weft::detail::cuda::cudnn {

namespace {

constexpr size_t kRememberedChoices = 1024;
/// Of each of the two heuristics.
constexpr size_t kTimedEngines = 8;

struct Choice {
  std::string key;
  std::optional<Plan> plan;
};

struct Choices : LruCache<Choice> {
  explicit Choices(const Gpu& /*gpu*/) : LruCache(kRememberedChoices) {}
};

struct Candidate {
  Descriptor configuration;
  bool compiles;
};

/// The search for one graph's engine.
class Search {
 public:
  Search(const OperationGraph& graph, const EngineRules& rules, std::string_view key)
      : graph_(graph),
        gpu_(graph.target().gpu),
        rules_(rules),
        disk_key_(concat("cuDNN ", cudnnGetVersion(), " on ", gpu_.name(), '\n', key)) {}

  std::optional<Plan> run() {
    if (const std::optional<std::string> saved = read_cached(disk_key_)) {
      if (std::optional<Plan> plan = Plan::load(gpu_, *saved)) return plan;
    }
    operations_.set_all(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph_.operations())
        .set(kGraphHandle, handle_of(gpu_));
    if (!operations_.try_finalize()) return std::nullopt;

    std::optional<Plan> plan = rules_.tune ? fastest() : first(CUDNN_HEUR_MODE_A);
    return plan || rules_.only_first_rate || rules_.only_the_best ? plan : first(CUDNN_HEUR_MODE_FALLBACK);
  }

 private:
  std::optional<Plan> first(cudnnBackendHeurMode_t mode) const {
    std::vector<Candidate> ranked = candidates(mode);
    // Compiling one engine takes longer than planning a whole model's others.
    std::ranges::stable_partition(ranked, [](const Candidate& candidate) { return !candidate.compiles; });
    for (const Candidate& candidate : ranked) {
      std::optional<Plan> plan = Plan::build(gpu_, candidate.configuration);
      if (fits(plan)) {
        if (candidate.compiles) save(*plan);
        return plan;
      }
      if (plan && rules_.only_the_best) break;
    }
    return std::nullopt;
  }

  std::optional<Plan> fastest() const {
    std::vector<Plan> plans;
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B}) {
      const size_t enough = plans.size() + kTimedEngines;
      for (const Candidate& candidate : candidates(mode)) {
        std::optional<Plan> plan = Plan::build(gpu_, candidate.configuration);
        if (fits(plan)) plans.push_back(std::move(*plan));
        if (plans.size() == enough) break;
      }
    }
    if (plans.empty()) return std::nullopt;
    const Plan& winner = time_plans(graph_, plans);
    save(winner);
    return winner;
  }

  /// Those that the rules allow, from the one that is expected to be fastest.
  std::vector<Candidate> candidates(cudnnBackendHeurMode_t mode) const {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations_).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    if (!heuristics.try_finalize()) return {};

    std::vector<Candidate> allowed;
    const int64_t count = heuristics.count(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR);
    for (const Descriptor& configuration :
         heuristics.get_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
      const Descriptor engine =
          configuration.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      const auto numerics = engine.get_all<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                        CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
      const auto behavior = engine.get_all<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                       CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
      const bool compiles = std::ranges::count(behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
      if (compiles && rules_.only_first_rate) continue;
      if (std::ranges::all_of(numerics, [&](auto note) { return allows(note); })) {
        allowed.push_back({configuration, compiles});
      }
    }
    return allowed;
  }

  bool allows(cudnnBackendNumericalNote_t note) const {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return rules_.allows_tensor_cores;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: return !rules_.deterministic;
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION: return false;
      default: return true;
    }
  }

  bool fits(const std::optional<Plan>& plan) const {
    return plan && plan->workspace_bytes() <= rules_.workspace_bytes;
  }

  void save(const Plan& plan) const { write_cached({&disk_key_, 1}, plan.save()); }

  const OperationGraph& graph_;
  Gpu& gpu_;
  EngineRules rules_;
  std::string disk_key_;
  Descriptor operations_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace

std::optional<Launch> prepare_graph(const OperationGraph& graph, const EngineRules& rules) {
  const std::string key =
      concat(graph.signature(), rules.allows_tensor_cores, rules.deterministic, rules.workspace_bytes,
             rules.only_first_rate, rules.only_the_best, rules.tune);
  const uint64_t hash = std::hash<std::string>{}(key);
  auto& choices = graph.target().gpu.service<Choices>();
  const Choice* choice = choices.find(hash, [&](const Choice& known) { return known.key == key; });
  if (choice == nullptr) choice = &choices.insert(hash, {key, Search(graph, rules, key).run()});
  if (!choice->plan) return std::nullopt;
  return choice->plan->launch(graph);
}

}  // namespace weft::detail::cuda::cudnn
