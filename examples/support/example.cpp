#include "support/example.h"

#include <weft/core/device.h>
#include <weft/core/error.h>
#include <weft/distributed/mpi.h>
#include <weft/optim/data_parallel.h>

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <system_error>

#include "support/unicode.h"

namespace support {
namespace {

namespace fs = std::filesystem;
using weft::detail::concat;

std::error_code write_access(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0 ? std::error_code()
                                         : std::error_code(errno, std::generic_category());
}

/// What stands in the way of writing `name` in `folder`, if anything.
std::error_code prepare_to_write(const fs::path& folder, const std::string& name) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) error = write_access(folder);
  if (error) return error;

  const fs::file_status status = fs::status(folder / name, error);
  if (status.type() == fs::file_type::not_found) return {};
  if (fs::is_directory(status)) return std::make_error_code(std::errc::is_a_directory);
  return write_access(folder / name);
}

}  // namespace

void require_one_process(const std::string& work) {
  if (const int ranks = weft::distributed::join().size(); ranks > 1)
    weft::fail(work, " runs in one process, but was launched as ", ranks,
               "; start it without -n, mpirun or srun");
}

Example::Example(const std::string& name, const std::string& description,
                 std::optional<int64_t> default_steps, const Saving& default_saving)
    : name_(name),
      flags_(name, description),
      steps_(default_steps),
      default_out_("out/" + name),
      saving_(default_saving) {
  flags_.integer("--seed", seed_, "Seed of everything random", {.low = 0});
  flags_.integer("--steps", steps_,
                 steps_ ? "Training steps (default: " + std::to_string(*steps_) + ")" : "Training steps");
  flags_.path("--out", "DIR", out_, "Folder for the results (default: " + default_out_ + ")");
  flags_.toggle("--resume", saving_.resume, "Go on from the newest checkpoint in the results' folder");
  flags_.integer("--save-every", saving_.every,
                 "Steps between checkpoints (default: a tenth of the run, or a minute if sooner)");
  flags_.integer("--keep", saving_.keep, "Checkpoints to keep");
  flags_.device("--device", device_, "Where to compute");
  flags_.integer("--threads", threads_, "Threads (default: one per core, divided among any ranks)",
                 kThreadCounts);
  flags_.toggle("--json", json_, "End the output with one JSON line of final figures");
}

void Example::allow_ranks() {
  allows_ranks_ = true;
  flags_.toggle("--shard", shard_,
                "Divide the optimizer's state among the ranks of ./run -n, mpirun or srun");
}

int Example::run(int argc, const char* const* argv, const std::function<Figures()>& body) {
  try {
    group_ = weft::distributed::join();
  } catch (const weft::Error& error) {
    std::cerr << concat(name_, ": ", error.what(), '\n');
    return EXIT_FAILURE;
  }
  if (group_.rank() > 0) {
    std::cout.setstate(std::ios::failbit);
    std::cerr.setstate(std::ios::failbit);
  }
  return flags_.run(argc, argv, [&] {
    if (!allows_ranks_) require_one_process();
    try {
      run_body(body);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      // Rank 0 may know nothing of it.
      if (group_.rank() > 0)
        std::fputs(concat(name_, ", rank ", group_.rank(), ": ", error.what(), '\n').c_str(), stderr);
      throw;
    }
  });
}

void Example::run_body(const std::function<Figures()>& body) {
  // Lines reach a pipe as they are printed, in order with the progress on standard error.
  std::cout << std::unitbuf;
  if (threads_) weft::set_thread_count(static_cast<int>(*threads_));
  // A limit on file sizes then gives an error, as a full disk does, instead of ending the program.
  std::signal(SIGXFSZ, SIG_IGN);
  device_ = group_.local_device(device_);
  weft::synchronize(device_);  // a missing device says why, before any data is read
  const weft::DeviceScope scope(device_);
  const Figures figures = body();
  if (json_) std::cout << json_line(figures) << '\n';
}

weft::optim::Transformation Example::data_parallel(const weft::optim::Transformation& rule) const {
  return weft::optim::chain(weft::optim::average_gradients(group_),
                            shard_ ? weft::optim::sharded(rule) : rule);
}

std::map<std::string, std::string> Example::experiment_flags() const {
  std::map<std::string, std::string> flags = flags_.given();
  for (const char* flag :
       {"--out", "--resume", "--save-every", "--keep", "--device", "--threads", "--json", "--shard"})
    flags.erase(flag);
  for (auto& [flag, text] : flags) text = printable(text);
  return flags;
}

std::string Example::output_file(const std::string& name) const {
  const fs::path file = fs::path(output_folder()) / name;
  if (group_.rank() > 0) return file;
  if (const std::error_code error = prepare_to_write(file.parent_path(), file.filename())) {
    weft::fail("cannot write '", file.string(), "': ", error.message(),
               "; give --out a folder that you can write to");
  }
  return file;
}

}  // namespace support
