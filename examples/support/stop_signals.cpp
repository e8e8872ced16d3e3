#include "support/stop_signals.h"

#include <atomic>
#include <chrono>

namespace support {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kSignals{SIGINT, SIGTERM};

std::atomic<int> first_signal = 0;
std::atomic<Clock::time_point> first_time = Clock::time_point::max();

// One request can arrive twice, as from `timeout`, which signals the process and then its group.
void note_signal(int number) {
  if (int none = 0; first_signal.compare_exchange_strong(none, number)) {
    first_time = Clock::now();
  } else if (Clock::now() - std::chrono::seconds(1) >= first_time.load()) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

}  // namespace

StopSignals::StopSignals() {
  first_signal = 0;
  first_time = Clock::time_point::max();
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
}

StopSignals::~StopSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

int StopSignals::received() const { return first_signal; }

}  // namespace support
