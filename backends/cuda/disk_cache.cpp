#include <weft/backends/cuda/disk_cache.h>
#include <weft/core/text.h>

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

// An entry is the fingerprint of its value and then the value, in a file named by the fingerprint of its key.
namespace weft::detail::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFingerprintSize = 32;

std::optional<fs::path> cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"WEFT_CACHE_DIR", "cuda"}, {"XDG_CACHE_HOME", "weft/cuda"}, {"HOME", ".cache/weft/cuda"}}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): Weft sets none
    if (value != nullptr && *value != '\0') return fs::path(value) / below;
  }
  return std::nullopt;
}

fs::path temporary_in(const fs::path& folder) {
  static std::atomic<int64_t> count = 0;
  return folder / concat("partial-", getpid(), '-', count++);
}

}  // namespace

std::string fingerprint(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  std::string digits;
  for (const uint64_t word : {hash.high64, hash.low64}) {
    for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[word >> shift & 0xF];
  }
  return digits;
}

std::optional<std::string> read_cached(std::string_view key) {
  const auto folder = cache_folder();
  if (!folder) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(*folder / fingerprint(key), std::ios::binary).rdbuf();
  const std::string entry = std::move(contents).str();
  if (entry.size() < kFingerprintSize) return std::nullopt;
  std::string value = entry.substr(kFingerprintSize);
  return entry.starts_with(fingerprint(value)) ? std::optional(std::move(value)) : std::nullopt;
}

void write_cached(std::span<const std::string> keys, std::string_view value) {
  const auto folder = cache_folder();
  if (!folder) return;
  std::error_code ignored;
  fs::create_directories(*folder, ignored);
  const fs::path written = temporary_in(*folder);
  std::ofstream(written, std::ios::binary) << fingerprint(value) << value;
  for (const std::string& key : keys) {
    // Renaming replaces a damaged entry, and shows other processes either all of the new one or none.
    const fs::path link = temporary_in(*folder);
    std::error_code cannot_link;
    fs::create_hard_link(written, link, cannot_link);
    if (cannot_link) fs::copy_file(written, link, ignored);
    fs::rename(link, *folder / fingerprint(key), ignored);
    fs::remove(link, ignored);
  }
  fs::remove(written, ignored);
}

}  // namespace weft::detail::cuda
