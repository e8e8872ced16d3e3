#pragma once

#include <weft/distributed/group.h>
#include <weft/optim/transformation.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "support/command_line.h"
#include "support/json_line.h"

namespace support {

/// The flags that `Training` follows.
struct Saving {
  bool resume = false;
  std::optional<int64_t> every;
  int64_t keep = 3;
};

/// Throws if this process was launched as one of several, which would each do all of `work`.
void require_one_process(const std::string& work = "this example");

/// What every example shares: its common flags, and how it reports.
class Example {
 public:
  /// Where the number of steps depends on the data, leave it out and call `set_default_steps`.
  Example(const std::string& name, const std::string& description, std::optional<int64_t> default_steps,
          const Saving& default_saving = {});

  /// For adding flags of the example's own.
  CommandLine& flags() { return flags_; }

  /// Says that the example divides its work among the ranks of a job, and adds --shard. Otherwise `run`
  /// refuses to be one of several.
  void allow_ranks();

  /// Reads the flags and calls `body`, with --device as the default device. Its figures end standard output
  /// under --json. Returns the exit status. On ranks other than 0, only errors are printed.
  int run(int argc, const char* const* argv, const std::function<Figures()>& body);

  uint64_t seed() const { return static_cast<uint64_t>(seed_); }
  int64_t steps() const { return steps_.value(); }
  /// Has no effect if --steps was given.
  void set_default_steps(int64_t steps) { steps_ = steps_.value_or(steps); }
  weft::Device device() const { return device_; }
  const weft::distributed::Group& group() const { return group_; }
  /// `rule` behind the averaging of the ranks' gradients, and sharded under --shard.
  weft::optim::Transformation data_parallel(const weft::optim::Transformation& rule) const;
  const Saving& saving() const { return saving_; }
  /// The flags that were given, less those that only say where and how to run.
  std::map<std::string, std::string> experiment_flags() const;

  std::string output_folder() const { return out_.value_or(default_out_); }
  /// The path of a file in the output folder, which is made if need be. Throws if the file could not be
  /// written, so ask before the work whose result it is to hold. Only rank 0 is to write, so only it checks.
  std::string output_file(const std::string& name) const;

 private:
  void run_body(const std::function<Figures()>& body);

  std::string name_;
  CommandLine flags_;
  int64_t seed_ = 0;
  std::optional<int64_t> steps_;
  std::optional<std::string> out_;
  std::string default_out_;
  Saving saving_;
  weft::Device device_ = weft::Device::cpu();
  std::optional<int64_t> threads_;
  bool json_ = false;
  weft::distributed::Group group_;
  bool allows_ranks_ = false;
  bool shard_ = false;
};

}  // namespace support
