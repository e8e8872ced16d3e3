#include <weft/core/clock.h>
#include <weft/core/kernel_log.h>
#include <weft/core/text.h>
#include <weft/graph/inspect/profile.h>
#include <weft/graph/inspect/table.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ostream>
#include <utility>

namespace weft {

using namespace detail;

namespace {

class Profiler final : public KernelLog {
 public:
  void record(FunctionRef<void()> launch, FunctionRef<KernelInfo()> describe) override {
    const double start = now();
    const size_t row = row_for(describe());
    const size_t event = profile_.events.size();
    profile_.events.push_back({row, start, start});
    const double recorded_before = recorded_;
    origin_ = steady_seconds() - start;  // the clock stood still for the bookkeeping

    launch();

    const double end = profile_.events[event].end = now();
    profile_.rows[row].seconds += (end - start) - (recorded_ - recorded_before);
    recorded_ = recorded_before + (end - start);
  }

  Profile finish() {
    profile_.seconds = now();
    std::vector<size_t> order(profile_.rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t row) { return profile_.rows[row].seconds; });

    std::vector<Profile::Row> sorted;
    std::vector<size_t> ranks(order.size());
    for (const size_t row : order) {
      ranks[row] = sorted.size();
      sorted.push_back(std::move(profile_.rows[row]));
    }
    profile_.rows = std::move(sorted);
    for (Profile::Event& event : profile_.events) event.row = ranks[event.row];
    return std::move(profile_);
  }

 private:
  double now() const { return steady_seconds() - origin_; }

  /// Also counts the call.
  size_t row_for(const KernelInfo& kernel) {
    const auto [known, is_new] = positions_.try_emplace({kernel.name, kernel.shapes}, profile_.rows.size());
    if (is_new) profile_.rows.push_back({kernel.name, kernel.shapes});
    Profile::Row& row = profile_.rows[known->second];
    ++row.calls;
    row.flops += kernel.flops;
    return known->second;
  }

  Profile profile_;
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  double origin_ = steady_seconds();
  double recorded_ = 0;  // the seconds in all rows
};

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return quoted + '"';
}

}  // namespace

Profile profile(FunctionRef<void()> work) {
  Profiler profiler;
  work();
  return profiler.finish();
}

std::string to_string(const Profile& profile) {
  constexpr auto kRight = Table::Align::right;
  const auto share = [&](double seconds) {
    return profile.seconds > 0 ? fixed_text(100 * seconds / profile.seconds, 1) + '%' : "";
  };
  Table table(
      {{"time", kRight}, {"share", kRight}, {"calls", kRight}, {"GFLOP/s", kRight}, {"kernel"}, {"shapes"}});
  double outside = profile.seconds;
  int64_t calls = 0;
  for (const Profile::Row& row : profile.rows) {
    const bool has_rate = row.flops > 0 && row.seconds > 0;
    table.add_row({seconds_text(row.seconds), share(row.seconds), count_text(row.calls),
                   has_rate ? fixed_text(static_cast<double>(row.flops) / row.seconds / 1e9, 1) : "",
                   row.name, row.shapes});
    outside -= row.seconds;
    calls += row.calls;
  }
  table.add_rule();
  table.add_row({seconds_text(outside), share(outside), "", "", "outside kernels"});
  table.add_row({seconds_text(profile.seconds), share(profile.seconds), count_text(calls), "", "total"});
  return to_string(table);
}

std::ostream& operator<<(std::ostream& stream, const Profile& profile) {
  return stream << to_string(profile);
}

std::string to_chrome_trace(const Profile& profile) {
  const auto microseconds = [](double seconds) { return fixed_text(seconds * 1e6, 3); };
  std::string json = R"({"traceEvents": [)";
  for (std::string_view separator = "\n"; const Profile::Event& event : profile.events) {
    const Profile::Row& row = profile.rows.at(event.row);
    json += concat(std::exchange(separator, ",\n"), R"({"name": )", json_string(row.name),
                   R"(, "ph": "X", "pid": 0, "tid": 0, "ts": )", microseconds(event.start), R"(, "dur": )",
                   microseconds(event.end - event.start), R"(, "args": {"shapes": )", json_string(row.shapes),
                   "}}");
  }
  return json + "\n]}\n";
}

}  // namespace weft
