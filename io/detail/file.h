#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Errors from here give the cause alone: the caller adds its own name and the file's.
namespace weft::detail {

/// Closes a file descriptor when it is destroyed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Whether `path` leads to a regular file. False too if that cannot be found out.
bool is_file(const std::string& path);

/// Makes the name `path` durable, after a rename. Not every file system can, and it is in place either way.
void sync_folder_of(const std::string& path);

/// Throws if what a reader is about to hold is more than the machine has. The system might promise it, and
/// then kill the process.
void require_room_for(int64_t bytes);

/// A regular file, open for reading at any offset.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  int64_t size() const { return size_; }
  int descriptor() const { return descriptor_.number(); }
  /// Fills all of `destination`.
  void read(int64_t offset, std::span<std::byte> destination) const;
  std::string read_text(int64_t offset, int64_t bytes) const;
  /// Throws if it is larger than the limit for `kind`, such as "a tokenizer's file".
  void require_at_most(int64_t bytes, std::string_view kind) const;

 private:
  Descriptor descriptor_;
  int64_t size_ = 0;
};

/// Writes to a temporary file beside `path`, which `commit` renames to `path`. Readers, and whoever looks
/// after a crash, find the old contents or the new, never a mixture.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes the temporary file if it was not committed.
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  Descriptor descriptor_;
  bool committed_ = false;
};

}  // namespace weft::detail
