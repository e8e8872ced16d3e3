#include <weft/io/detail/checkpoint_contents.h>
#include <weft/io/detail/checkpoint_file.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/first_rank.h>

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <map>
#include <mutex>
#include <ranges>
#include <sstream>

namespace weft::io {
namespace {

namespace fs = std::filesystem;
using detail::concat;

constexpr std::string_view kPrefix = "step-";

std::string name_of(int64_t step) {
  constexpr size_t kDigits = 8;  // so that listings are in order
  const std::string digits = std::to_string(step);
  return concat(kPrefix, std::string(kDigits - std::min(kDigits, digits.size()), '0'), digits,
                ".safetensors");
}

struct Contents {
  std::vector<int64_t> steps;                // ascending
  std::multimap<int64_t, fs::path> partial;  // what `AtomicFile` leaves if it is killed
};

/// Any other file is someone else's, and is never touched.
Contents contents_of(const std::string& folder) {
  Contents contents;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    int64_t step = -1;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (step < 0) continue;
    if (name == name_of(step)) contents.steps.push_back(step);
    if (name.starts_with(name_of(step) + '.') && name.ends_with(".tmp"))
      contents.partial.emplace(step, entry);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail("Checkpoints: cannot list \"", folder, "\": ", error.message());
  std::ranges::sort(contents.steps);
  return contents;
}

/// The other ranks need not see the folder, and learn only of its steps.
Contents contents_for_all(const std::string& folder, const distributed::Group& group) {
  Contents contents;
  std::istringstream steps(detail::ask_first_rank(group, [&] {
                             contents = contents_of(folder);
                             return detail::join(contents.steps, " ");
                           }).value());
  contents.steps.assign(std::istream_iterator<int64_t>(steps), {});
  return contents;
}

/// A file is durable only if the names of the folders that lead to it are.
void make_folders_durably(const fs::path& folder) {
  if (fs::is_directory(folder)) return;
  make_folders_durably(folder.parent_path());
  fs::create_directory(folder);
  detail::sync_folder_of(folder);
}

/// Held until the last of this process's holders lets go, or the process dies.
std::shared_ptr<const void> lock_folder(const fs::path& folder) {
  static std::mutex mutex;
  static std::map<fs::path, std::weak_ptr<const void>> held;
  const std::scoped_lock guard(mutex);
  std::erase_if(held, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const void>& known = held[fs::canonical(folder)];
  if (std::shared_ptr<const void> lock = known.lock()) return lock;

  auto lock = std::make_shared<detail::Descriptor>(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Any other failure is that of a file system without locks, on which saving still works.
  if (flock(lock->number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail("Checkpoints: another process is saving in \"", folder.string(),
         "\"; stop it, or give this run a folder of its own");
  }
  known = lock;
  return lock;
}

/// Makes `parent/stem-N`, with the first N that is free.
fs::path make_numbered_folder(const fs::path& parent, std::string_view stem) {
  for (int64_t number = 1;; ++number) {
    fs::path folder = parent / concat(stem, '-', number);
    if (!fs::exists(folder) && fs::create_directory(folder)) return folder;
  }
}

}  // namespace

Checkpoints::Checkpoints(const FilePath& folder, CheckpointOptions options)
    : folder_(folder.string()), options_(std::move(options)) {
  if (folder_.empty()) fail("Checkpoints: the folder's path is empty; pass \".\" for the current folder");
  if (options_.keep < 1) fail("Checkpoints: keep is ", options_.keep, ", but must be 1 or more");
  if (!options_.warn)
    options_.warn = [](const std::string& message) { std::fprintf(stderr, "weft: %s\n", message.c_str()); };
  if (options_.group.rank() != 0) options_.warn = [](const std::string& /*message*/) {};
}

std::vector<int64_t> Checkpoints::steps() const { return contents_of(folder_).steps; }

std::string Checkpoints::path_of(int64_t step) const { return fs::path(folder_) / name_of(step); }

std::optional<RestoredCheckpoint> Checkpoints::restore(const CheckpointParts& parts) {
  const Contents contents = contents_for_all(folder_, options_.group);
  for (const auto& [step, path] : contents.partial) {
    options_.warn(concat("the save of step ", step, " did not finish; passing over \"", path.string(), '"'));
  }
  for (const int64_t step : contents.steps | std::views::reverse) {
    const std::string path = path_of(step);
    try {
      Metadata metadata = detail::read_checkpoint(path, parts, options_.group);
      last_step_ = step;
      if (step != contents.steps.back() || !contents.partial.empty())
        options_.warn(concat("restored the last intact checkpoint, of step ", step));
      return RestoredCheckpoint{step, path, std::move(metadata)};
    } catch (const detail::DamagedCheckpoint& damage) {
      options_.warn(concat("the checkpoint \"", path, "\" is damaged: ", damage.what()));
    } catch (const Error& error) {
      fail("Checkpoints: cannot load \"", path, "\": ", error.what());
    }
  }
  if (contents.steps.empty()) return std::nullopt;
  fail("Checkpoints: every checkpoint in \"", folder_, "\" is damaged; put a copy back, or start afresh");
}

std::optional<std::string> Checkpoints::claim() {
  return detail::ask_first_rank(options_.group, [&] { return claim_here(); });
}

std::optional<std::string> Checkpoints::claim_here() {
  try {
    if (!lock_) {
      make_folders_durably(fs::absolute(folder_));
      lock_ = lock_folder(folder_);
    }
    for (const auto& [step, path] : contents_of(folder_).partial) fs::remove(path);
    return set_aside_others();
  } catch (const fs::filesystem_error& error) {
    fail("Checkpoints: cannot save in \"", folder_, "\": ", error.code().message());
  }
}

// Left in place, they would be pruned, or be taken for this run's newest.
std::optional<std::string> Checkpoints::set_aside_others() const {
  std::vector<int64_t> others = steps();
  std::erase_if(others, [&](int64_t step) { return last_step_ && step <= *last_step_; });
  if (others.empty()) return std::nullopt;

  const fs::path aside = make_numbered_folder(folder_, last_step_ ? "passed-over" : "earlier-run");
  for (const int64_t step : others) fs::rename(path_of(step), aside / name_of(step));
  detail::sync_folder_of(aside / name_of(others.back()));
  detail::sync_folder_of(aside);
  options_.warn(concat("moved the checkpoints ", last_step_ ? "that were passed over" : "of an earlier run",
                       " (up to step ", others.back(), ") to \"", aside.string(), '"'));
  return aside.string();
}

std::string Checkpoints::save(int64_t step, const CheckpointParts& parts, const Metadata& metadata) {
  if (step < last_step_.value_or(0)) {
    fail("Checkpoints: cannot save step ", step, "; steps must not go below ", last_step_.value_or(0),
         last_step_ ? ", the last that was saved or restored" : "");
  }
  claim();
  std::string path = path_of(step);
  try {
    detail::write_checkpoint(path, parts, metadata, options_.group);
  } catch (const Error& error) {
    fail("Checkpoints: cannot write \"", path, "\": ", error.what(),
         last_step_ ? concat("; the checkpoint of step ", *last_step_, " is still usable") : "");
  }
  last_step_ = step;
  detail::on_first_rank(options_.group, [&] { prune(); });
  return path;
}

// Nothing in the folder is newer than the checkpoint just written, so an intact one always stays.
void Checkpoints::prune() const {
  for (const std::vector<int64_t> all = steps();
       const int64_t step : all | std::views::reverse | std::views::drop(options_.keep)) {
    std::error_code error;
    fs::remove(path_of(step), error);
    if (error) options_.warn(concat("cannot remove \"", path_of(step), "\": ", error.message()));
  }
}

}  // namespace weft::io
