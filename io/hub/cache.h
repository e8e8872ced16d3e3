#pragma once

#include <weft/io/detail/file.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// What the hub says of a file.
struct HubFile {
  std::string commit;
  std::string blob;
  int64_t size = 0;
};

/// A download that may have been begun by an earlier process.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path path);

  int64_t size() const;
  /// At an offset, so that where locks do not work two writers put the same bytes in the same places.
  void write(int64_t offset, std::string_view bytes);
  void clear();
  void move_to(const std::filesystem::path& destination);

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

/// One model's part of huggingface_hub's cache, laid out as docs/hub.md shows. Every name that is passed in
/// has been checked: see names.h.
class ModelCache {
 public:
  ModelCache(const std::filesystem::path& root, std::string model);

  /// The commit that `revision` was last seen to be, if any of its files are here.
  std::optional<std::string> commit_of(const std::string& revision) const;
  /// Also notes the time, for `is_due_for_check`.
  void set_commit_of(const std::string& revision, const std::string& commit) const;
  /// Never in a cache that is read-only, which could not take a newer commit.
  bool is_due_for_check(const std::string& revision) const;

  std::optional<std::string> find(const std::string& commit, std::string_view file) const;
  /// Returns the file's path. Calls `complete` if its bytes are not here, holding the lock that Python takes.
  std::string add(std::string_view file, const HubFile& about,
                  const std::function<void(PartialFile&)>& complete) const;

  /// The hub said that the commit has no such file, which stays true.
  bool is_absent(const std::string& commit, std::string_view file) const;
  void set_absent(const std::string& commit, std::string_view file) const;
  /// A mirror gave a bare 404, and may only lack its copy. That is believed for a day, and kept from Python.
  bool is_unserved(const std::string& commit, std::string_view file) const;
  void set_unserved(const std::string& commit, std::string_view file) const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

}  // namespace weft::detail
