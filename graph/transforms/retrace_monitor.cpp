#include <weft/core/text.h>
#include <weft/graph/transforms/retrace_monitor.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace weft::detail {
namespace {

std::string_view advice_for(const TraceReason& reason) {
  if (reason.change.starts_with("axis")) {
    return "Pad that axis to a few fixed sizes, or raise cache_size if the same sizes come back";
  }
  if (reason.change.starts_with("value")) return "Pass that number as a Tensor";
  if (reason.change.starts_with("a captured")) return "Pass the module as an argument";
  return "Keep that the same between calls, or raise cache_size if the same cases come back";
}

}  // namespace

std::string to_string(const TraceReason& reason) {
  return reason.place.empty() ? reason.change : concat(reason.place, ": ", reason.change);
}

std::optional<std::string> RetraceMonitor::note(const TraceReason& reason, double start, double end) {
  if (has_warned_) return std::nullopt;
  if (run_.retraces++ == 0) run_.start = start;
  run_.seconds += end - start;
  Cause& cause =
      run_.causes[concat(reason.place, ':', reason.change.substr(0, reason.change.find(" changed")))];
  cause = {cause.count + 1, reason};
  if (run_.retraces < kMinRetraces || run_.seconds < kMinSeconds) return std::nullopt;

  const Run run = std::exchange(run_, {});
  const double share = run.seconds / (end - run.start);
  if (share < kMinShare) return std::nullopt;
  has_warned_ = true;
  const Cause& commonest =
      std::ranges::max_element(run.causes, {}, [](const auto& entry) { return entry.second.count; })->second;
  return concat("its last ", run.retraces, " traces took ", std::lround(100 * share), "% of the time. ",
                commonest.count, " of them had a reason like \"", commonest.latest, "\". ",
                advice_for(commonest.latest));
}

}  // namespace weft::detail
