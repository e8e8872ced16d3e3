#pragma once

#include <array>
#include <csignal>

namespace support {

/// While it lives, Ctrl-C and SIGTERM ask the program to stop instead of ending it. Asking again after a
/// second or more ends it.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The signal's number, or 0.
  int received() const;

 private:
  std::array<struct sigaction, 2> previous_{};
};

}  // namespace support
