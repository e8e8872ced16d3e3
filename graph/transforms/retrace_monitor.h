#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace weft::detail {

/// Why a function is traced.
struct TraceReason {
  /// Such as "argument 2" or "argument 0, up.weight"; empty if the change is not in one argument.
  std::string place;
  /// Such as "axis 1 changed from 17 to 19".
  std::string change;
};

std::string to_string(const TraceReason& reason);

/// Decides when a function is retraced so often that its user should hear of it.
///
/// It compares the time that a run of retraces took with all the time that passed meanwhile, so calls that
/// find their trace need not be timed. Each run is judged afresh: a long, quiet past hides no trouble that
/// starts later.
class RetraceMonitor {
 public:
  /// A run is judged once it has this many retraces and they have taken this long.
  static constexpr int64_t kMinRetraces = 16;
  static constexpr double kMinSeconds = 0.02;
  /// The share of the time that is worth a warning.
  static constexpr double kMinShare = 0.25;

  /// Records a retrace that lasted from `start` to `end`, in seconds. Returns a warning at most once ever.
  std::optional<std::string> note(const TraceReason& reason, double start, double end);

 private:
  struct Cause {
    int64_t count = 0;
    TraceReason latest;
  };

  struct Run {
    double start = 0;
    double seconds = 0;
    int64_t retraces = 0;
    std::map<std::string, Cause> causes;  // by what changed, whatever it changed to
  };

  Run run_;
  bool has_warned_ = false;
};

}  // namespace weft::detail
