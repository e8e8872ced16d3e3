#include <weft/core/error.h>
#include <weft/core/host_capacity.h>
#include <weft/io/detail/file.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

namespace weft::detail {
namespace {

/// The result of a system call, repeated if a signal interrupts it. Throws if it fails.
template <class Call>
auto checked(const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) fail(std::generic_category().message(errno));
  }
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail("it is a folder; name a file");
  if (!S_ISREG(status.st_mode)) fail("it is a pipe or a device; name a regular file");
}

int open_to_read(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer instead of reaching `require_regular`.
  return checked([&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); });
}

/// Creates the file that will replace `path`, with no permission that `path` lacks.
int create_replacement(const std::string& path, const std::string& temporary_path) {
  mode_t permissions = 0666;
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    require_regular(status);
    permissions &= status.st_mode;
  }
  return checked(
      [&] { return open(temporary_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions); });
}

}  // namespace

bool is_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

void sync_folder_of(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + '.';
  const Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.number() >= 0) fsync(descriptor.number());
}

void require_room_for(int64_t bytes) {
  if (bytes > host_capacity()) {
    fail("it needs ", bytes, " bytes of memory, and this process may use ", host_capacity(), "; split it");
  }
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(const std::string& path) : descriptor_(open_to_read(path)) {
  struct stat status{};
  checked([&] { return fstat(descriptor_.number(), &status); });
  require_regular(status);
  size_ = status.st_size;
}

void InputFile::read(int64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count =
        checked([&] { return pread(descriptor_.number(), destination.data(), destination.size(), offset); });
    if (count == 0) fail("it was cut to ", offset, " bytes or fewer while it was being read");
    offset += count;
    destination = destination.subspan(count);
  }
}

std::string InputFile::read_text(int64_t offset, int64_t bytes) const {
  require_room_for(bytes);
  std::string text(bytes, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void InputFile::require_at_most(int64_t bytes, std::string_view kind) const {
  if (size_ > bytes) fail("it has ", size_, " bytes, and the limit for ", kind, " is ", bytes);
}

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      temporary_path_(concat(path_, '.', std::random_device()(), ".tmp")),
      descriptor_(create_replacement(path_, temporary_path_)) {}

AtomicFile::~AtomicFile() {
  if (!committed_) unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(checked([&] { return ::write(descriptor_.number(), bytes.data(), bytes.size()); }));
  }
}

void AtomicFile::commit() {
  checked([&] { return fsync(descriptor_.number()); });
  checked([&] { return std::rename(temporary_path_.c_str(), path_.c_str()); });
  committed_ = true;
  sync_folder_of(path_);
}

}  // namespace weft::detail
