#pragma once

#include <weft/core/device.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace support {

/// The numbers that a flag accepts, both ends included.
template <class Number>
struct Range {
  Number low = 0;
  Number high = std::numeric_limits<Number>::max();
};

inline constexpr Range<int64_t> kThreadCounts{1, 1024};

/// Ends a program that a signal asked to stop, with the status that a shell would give it.
class Stopped : public std::runtime_error {
 public:
  Stopped(const std::string& message, int signal) : std::runtime_error(message), signal_(signal) {}
  int status() const { return 128 + signal_; }

 private:
  int signal_;
};

/// A program's flags. Each is bound to a variable, whose value is its default and which must outlive `run`.
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& description);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  void integer(const std::string& flag, int64_t& value, const std::string& help, Range<int64_t> range = {1});
  void integer(const std::string& flag, std::optional<int64_t>& value, const std::string& help,
               Range<int64_t> range = {1});
  void real(const std::string& flag, double& value, const std::string& help, Range<double> range = {0});
  void real(const std::string& flag, std::optional<double>& value, const std::string& help,
            Range<double> range = {0});
  void text(const std::string& flag, std::string& value, const std::string& help);
  /// `kind` stands for the value in --help: FILE or DIR.
  void path(const std::string& flag, const std::string& kind, std::optional<std::string>& value,
            const std::string& help);
  void device(const std::string& flag, weft::Device& value, const std::string& help);
  void toggle(const std::string& flag, bool& value, const std::string& help);
  void one_of(const std::string& flag, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  /// A required argument with no flag before it.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);

  /// Reads the flags, then calls `body` unless --help was asked for. Returns the exit status: 0, or after a
  /// line on standard error, 2 for a bad flag and 1 if `body` threw.
  int run(int argc, const char* const* argv, const std::function<void()>& body);

  /// The flags that were given, each with its text.
  std::map<std::string, std::string> given() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace support
