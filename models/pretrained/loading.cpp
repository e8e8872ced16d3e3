#include <weft/core/ops/arithmetic.h>
#include <weft/distributed/group.h>
#include <weft/graph/module/leaves.h>
#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/mapped_weights.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <future>
#include <map>
#include <set>

namespace weft::detail {
namespace {

void require_model_type(const ConfigFile& config, std::string_view wanted) {
  static const std::map<std::string, std::string> classes{
      {"bert", "models::Bert, BertClassifier or BertMaskedLm"},
      {"gpt2", "models::Gpt2"},
      {"whisper", "models::Whisper"}};
  // The earliest configs have no model_type. If they are of another model, its weights will not be found.
  const std::string found = config.get("model_type", std::string(wanted));
  if (found == wanted) return;
  if (const auto other = classes.find(found); other != classes.end()) {
    fail("its architecture is \"", found, "\", not \"", wanted, "\"; choose a ", wanted,
         " model, or load this one with ", other->second);
  }
  fail("its architecture is \"", found, "\", which Weft does not have; choose a model whose config.json has ",
       "\"model_type\": \"", wanted, '"');
}

/// A stored tensor that is to fill a leaf.
struct Source {
  const Leaf* leaf;
  const MappedWeight* weight;
  WeightLayout layout;
  Tensor value;
};

std::map<std::string, const MappedWeight*> by_canonical_name(const std::vector<MappedWeight>& weights,
                                                             const WeightFormat& format) {
  std::map<std::string, const MappedWeight*> named;
  for (const MappedWeight& weight : weights) {
    const auto [first, is_new] = named.emplace(format.canonical(weight.stored.name), &weight);
    if (!is_new) {
      fail("its files hold one weight twice, as \"", first->second->stored.name, "\" and \"",
           weight.stored.name, "\"; remove one");
    }
  }
  return named;
}

void check_fit(const Source& source) {
  const StoredTensor& stored = source.weight->stored;
  const Shape needed = stored_shape(source.leaf->stored().shape(), source.layout);
  if (stored.shape != needed) {
    fail('"', stored.name, "\" has shape ", stored.shape, ", but config.json implies ", needed,
         "; use the config that was saved with these weights");
  }
  if (!is_floating(stored.type.dtype)) {
    fail('"', stored.name, "\" is stored as ", stored.type.name, "; use a release that is not quantized");
  }
}

/// Those of one leaf are adjacent. Notes in `report` what is left over on either side.
std::vector<Source> find_sources(const std::vector<Leaf>& leaves, const std::vector<MappedWeight>& weights,
                                 const WeightFormat& format, LoadReport& report) {
  const auto named = by_canonical_name(weights, format);
  std::vector<Source> sources;
  std::set<const MappedWeight*> used;
  std::vector<std::string> lacking;
  for (const Leaf& leaf : leaves) {
    const std::vector<WeightName> names = format.names_of(leaf);
    const size_t earlier = sources.size();
    for (const WeightName& name : names) {
      const auto found = named.find(format.canonical(name.name));
      if (found == named.end() || leaf.is_chosen_by(format.replaced)) continue;
      check_fit(sources.emplace_back(Source{&leaf, found->second, name.layout}));
      used.insert(found->second);
    }
    if (names.empty() || sources.size() > earlier) continue;
    report.missing.push_back(leaf.path());
    if (!leaf.is_chosen_by(format.optional)) lacking.push_back(names.front().name);
  }
  for (const MappedWeight& weight : weights) {
    const std::string& name = weight.stored.name;
    if (!used.contains(&weight) && !format.ignores(name)) report.unused.push_back(name);
  }
  if (!lacking.empty()) {
    fail("its weights lack ", list_paths(lacking),
         "; those that fit nowhere are: ", list_paths(report.unused),
         ". Check that the weights and config.json are of the same model");
  }
  return sources;
}

/// Copying is bound by page faults, which threads take in parallel.
void read_values(std::vector<Source>& sources) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < sources.size(); index = next++) {
      Source& source = sources[index];
      source.value = cast(source.weight->read(source.layout), source.leaf->stored().dtype());
    }
  };
  std::vector<std::future<void>> workers;
  while (std::ssize(workers) + 1 < thread_count()) workers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& worker : workers) worker.get();
}

State state_from(const std::vector<Source>& sources) {
  State state;
  for (const Source* previous = nullptr; const Source& source : sources) {
    if (previous != nullptr && previous->leaf == source.leaf &&
        !have_same_bytes(previous->value, source.value)) {
      fail('"', previous->weight->stored.name, "\" and \"", source.weight->stored.name,
           "\" differ, but config.json ties them; remove one, or set \"tie_word_embeddings\" to false");
    }
    if (!state.contains(source.leaf->path())) state.set(source.leaf->path(), source.value);
    previous = &source;
  }
  return state;
}

void print_report(const std::string& model, const LoadReport& report) {
  std::string text;
  if (!report.missing.empty()) {
    text += concat(model, ": these weights are new and need training: ", list_paths(report.missing), '\n');
  }
  if (!report.unused.empty()) {
    text += concat(model, ": these stored weights are not used: ", list_paths(report.unused), '\n');
  }
  if (distributed::world().rank() == 0) std::fputs(text.c_str(), stderr);
}

}  // namespace

StoredModel::StoredModel(const io::FilePath& name_or_folder, std::string_view model_type,
                         const models::PretrainedOptions& options)
    : options_(options), files_(name_or_folder, options.hub), config_(files_.path("config.json")) {
  require_model_type(config_, model_type);
}

void StoredModel::fill(TreeRef model, const WeightFormat& format) const {
  const std::vector<Leaf> leaves = weights_of(model);
  const std::vector<MappedWeight> weights = map_weights(files_);
  LoadReport report;
  std::vector<Source> sources = find_sources(leaves, weights, format, report);
  read_values(sources);
  load_into("load", model, state_from(sources), {.allow_missing = true});
  set_mode_of(model, Mode::eval);
  if (options_.report != nullptr) {
    *options_.report = std::move(report);
  } else {
    print_report(files_.name(), report);
  }
}

int64_t require_layer_count(std::string_view who, std::string_view what, int64_t count) {
  constexpr int64_t kMost = 1000;
  if (count < 1 || count > kMost) fail(who, ": ", what, " is ", count, "; it must be from 1 to ", kMost);
  return count;
}

}  // namespace weft::detail
