#include <weft/graph/inspect/table.h>
#include <weft/graph/transforms/memory_limit.h>

#include <algorithm>
#include <map>

namespace weft::detail {
namespace {

constexpr size_t kMostListedKinds = 8;

/// What `Stage::peak_bytes` adds up.
std::vector<MemoryUse> buffers_of(const Stage& compiled) {
  const Graph& graph = compiled.closure.graph;
  std::vector<MemoryUse> buffers = compiled.executable->largest_buffers();
  const auto add = [&](ValueId value, std::string_view role) {
    buffers.push_back({graph.values[value].bytes(), concat(graph.values[value], ' ', role)});
  };
  for (const ValueId input : graph.inputs) add(input, "input");
  std::vector<bool> is_in_place(graph.outputs.size());
  for (const Donation& donation : compiled.options.donations) is_in_place[donation.output] = true;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (!is_in_place[i]) add(graph.outputs[i], "result");
  }
  return buffers;
}

/// A line for each kind of buffer. Like ones share a line, as a deep model has one for every layer.
std::string list_largest(std::span<const MemoryUse> buffers) {
  struct Total {
    int64_t bytes = 0;
    int64_t count = 0;
  };
  std::map<std::string_view, Total> by_description;
  for (const auto& [bytes, description] : buffers) {
    Total& total = by_description[description];
    total.bytes += bytes;
    ++total.count;
  }
  std::vector<std::pair<std::string_view, Total>> kinds(by_description.begin(), by_description.end());
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.second.bytes; });
  kinds.resize(std::min(kinds.size(), kMostListedKinds));

  std::string text;
  for (const auto& [description, total] : kinds)
    text += concat("\n  ", bytes_text(total.bytes), ": ", total.count, " x ", description);
  return text;
}

}  // namespace

int64_t arena_allowance(const Stage& compiled, std::optional<int64_t> limit, std::string_view function) {
  const int64_t capacity = backend_of(compiled.device).memory_bytes();
  const int64_t allowed = std::min(limit.value_or(capacity), capacity);
  const int64_t peak = compiled.peak_bytes();
  if (peak <= allowed) return compiled.executable->arena_bytes() + (allowed - peak);

  const std::string bound = allowed == limit ? "its memory_limit is" : concat(compiled.device, " has");
  fail("jit: ", function, " needs ", bytes_text(peak), " of memory, but ", bound, ' ', bytes_text(allowed),
       ". Nothing was run. Use a smaller batch or input, or recompute activations with remat. ",
       "Its largest buffers are:", list_largest(buffers_of(compiled)));
}

}  // namespace weft::detail
