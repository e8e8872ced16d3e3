#include <weft/core/error.h>
#include <weft/io/detail/file.h>
#include <weft/io/hub/cache.h>
#include <weft/io/hub/names.h>
#include <weft/io/hub/notify.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <fstream>
#include <memory>
#include <span>
#include <utility>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes kTimeBetweenChecks(10);
constexpr std::chrono::hours kTimeUnserved(24);

[[noreturn]] void cannot_write(const fs::path& path,
                               std::error_code error = {errno, std::generic_category()}) {
  fail("cannot write \"", path.string(), "\": ", error.message(),
       "; make room there, or set HF_HOME to a folder that you can write to");
}

void make_folder_of(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) cannot_write(path.parent_path(), error);
}

int open_to_write(const fs::path& path) {
  make_folder_of(path);
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) cannot_write(path);
  return descriptor;
}

bool has_size(const fs::path& path, int64_t size) {
  std::error_code error;
  return std::cmp_equal(fs::file_size(path, error), size);
}

/// A time in the future is as doubtful as one long past.
bool changed_within(const fs::path& path, std::chrono::seconds span) {
  std::error_code error;
  const auto changed = fs::last_write_time(path, error);
  return !error && std::chrono::abs(fs::file_time_type::clock::now() - changed) < span;
}

/// For notes that only save work, so that failing to write one is no error.
void try_to_write(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::ofstream(path) << text;
}

/// Held until the descriptor is closed, or the process dies.
std::unique_ptr<Descriptor> lock(const fs::path& path, std::string_view file) {
  while (true) {
    auto held = std::make_unique<Descriptor>(open_to_write(path));
    // As in Python, whatever the umask: a group may share the cache.
    fchmod(held->number(), 0664);
    // Any other failure means a file system without locks.
    if (flock(held->number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      notify("waiting for another download of ", file);
      while (flock(held->number(), LOCK_EX) != 0 && errno == EINTR) {
      }
    }
    // Some versions of Python's filelock delete the file as they release it.
    if (struct stat status{}; fstat(held->number(), &status) != 0 || status.st_nlink > 0) return held;
  }
}

void link(const fs::path& blob, const fs::path& pointer) {
  make_folder_of(pointer);
  std::error_code error;
  if (fs::is_symlink(pointer, error) && !is_file(pointer)) fs::remove(pointer, error);
  fs::create_symlink(blob.lexically_relative(pointer.parent_path()), pointer, error);
  if (!error || is_file(pointer)) return;
  // On a file system without links, Python too keeps the file itself in the snapshot.
  fs::rename(blob, pointer, error);
  if (error) cannot_write(pointer, error);
}

std::string folder_name(std::string model) {
  if (const size_t slash = model.find('/'); slash != std::string::npos) model.replace(slash, 1, "--");
  return "models--" + model;
}

}  // namespace

PartialFile::PartialFile(fs::path path) : path_(std::move(path)), descriptor_(open_to_write(path_)) {}

int64_t PartialFile::size() const { return lseek(descriptor_.number(), 0, SEEK_END); }

void PartialFile::write(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_.number(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot_write(path_);
    offset += count;
    bytes.remove_prefix(count);
  }
}

void PartialFile::clear() {
  if (ftruncate(descriptor_.number(), 0) != 0) cannot_write(path_);
}

void PartialFile::move_to(const fs::path& destination) {
  if (fsync(descriptor_.number()) != 0) cannot_write(path_);
  std::error_code error;
  fs::rename(path_, destination, error);
  if (error && !has_size(destination, size())) cannot_write(destination, error);
}

ModelCache::ModelCache(const fs::path& root, std::string model)
    : root_(fs::absolute(root)), folder_(root_ / folder_name(std::move(model))) {}

std::optional<std::string> ModelCache::commit_of(const std::string& revision) const {
  std::string commit = revision;
  if (!is_commit_hash(revision)) {
    commit.clear();
    std::ifstream ref(folder_ / "refs" / revision);
    ref.width(64);
    ref >> commit;
  }
  std::error_code error;
  if (is_commit_hash(commit) && fs::is_directory(folder_ / "snapshots" / commit, error)) return commit;
  return std::nullopt;
}

void ModelCache::set_commit_of(const std::string& revision, const std::string& commit) const {
  const fs::path path = folder_ / "refs" / revision;
  if (commit_of(revision) == commit) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return;
  }
  make_folder_of(path);
  try {
    AtomicFile ref(path);
    ref.write(std::as_bytes(std::span(commit)));
    ref.commit();
  } catch (const Error& error) {
    fail("cannot write \"", path.string(), "\": ", error.what());
  }
}

bool ModelCache::is_due_for_check(const std::string& revision) const {
  const fs::path path = folder_ / "refs" / revision;
  return !changed_within(path, kTimeBetweenChecks) && access(path.c_str(), W_OK) == 0;
}

std::optional<std::string> ModelCache::find(const std::string& commit, std::string_view file) const {
  const fs::path pointer = folder_ / "snapshots" / commit / file;
  if (!is_file(pointer)) return std::nullopt;
  return pointer.string();
}

std::string ModelCache::add(std::string_view file, const HubFile& about,
                            const std::function<void(PartialFile&)>& complete) const {
  if (auto found = find(about.commit, file)) return *found;
  const auto held = lock(root_ / ".locks" / folder_.filename() / (about.blob + ".lock"), file);
  if (auto found = find(about.commit, file)) return *found;

  // Tells backup programs to pass over the cache: https://bford.info/cachedir/
  if (const fs::path tag = root_ / "CACHEDIR.TAG"; !is_file(tag)) {
    try_to_write(tag, "Signature: 8a477f597d28d172789f06886806bc55\n");
  }
  const fs::path blob = folder_ / "blobs" / about.blob;
  const fs::path pointer = folder_ / "snapshots" / about.commit / file;
  // Python's scan of the cache takes a model without this folder for a damaged one.
  make_folder_of(folder_ / "snapshots" / about.commit);
  if (!has_size(blob, about.size)) {
    PartialFile partial(blob.string() + ".incomplete");
    complete(partial);
    partial.move_to(blob);
  }
  link(blob, pointer);
  return pointer;
}

bool ModelCache::is_absent(const std::string& commit, std::string_view file) const {
  return is_file(folder_ / ".no_exist" / commit / file);
}

void ModelCache::set_absent(const std::string& commit, std::string_view file) const {
  try_to_write(folder_ / ".no_exist" / commit / file, "");
}

bool ModelCache::is_unserved(const std::string& commit, std::string_view file) const {
  const fs::path note = folder_ / ".not_served" / commit / file;
  return is_file(note) && changed_within(note, kTimeUnserved);
}

void ModelCache::set_unserved(const std::string& commit, std::string_view file) const {
  try_to_write(folder_ / ".not_served" / commit / file, "404\n");
}

}  // namespace weft::detail
