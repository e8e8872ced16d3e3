#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/distributed/collectives.h>
#include <weft/io/detail/checkpoint_file.h>
#include <weft/io/detail/first_rank.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace weft::detail {
namespace {

constexpr int64_t kVersion = 1;
constexpr const char* kVersionKey = "weft.checkpoint_version";

/// XXH3's 64 bits, most significant byte first.
class Checksum {
 public:
  static constexpr int64_t kBytes = sizeof(XXH64_canonical_t);
  using Digest = std::array<std::byte, kBytes>;

  Checksum() { XXH3_64bits_reset(&state_); }
  void add(std::span<const std::byte> bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  Digest digest() const {
    XXH64_canonical_t canonical;
    XXH64_canonicalFromHash(&canonical, XXH3_64bits_digest(&state_));
    return std::bit_cast<Digest>(canonical);
  }

 private:
  XXH3_state_t state_{};
};

/// Runs `work`, any error from which shows that the file is damaged.
template <class Work>
auto or_damaged(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw DamagedCheckpoint(error.what());
  }
}

/// Looks at the header as text, because a later version may hold what this one cannot parse.
void reject_newer_version(std::string_view json) {
  for (const char before : {'{', ','}) {
    const std::string key = concat(before, '"', kVersionKey, "\":\"");
    const size_t position = json.find(key);
    if (position == std::string_view::npos) continue;
    int64_t version = 0;
    std::from_chars(json.data() + position + key.size(), json.data() + json.size(), version);
    if (version > kVersion) {
      fail("it has checkpoint format version ", version, ", and this Weft reads up to version ", kVersion,
           "; use a newer Weft");
    }
  }
}

void verify(const InputFile& file, const SafetensorsHeader& header) {
  const auto version = header.metadata.find(kVersionKey);
  if (version == header.metadata.end() || version->second != std::to_string(kVersion)) {
    fail("it has no checkpoint format version; if it holds plain weights, read it with load_safetensors");
  }

  constexpr int64_t kChunkBytes = 1 << 18;  // stays in cache between the read and the hash
  const int64_t covered = file.size() - Checksum::kBytes;
  std::vector<std::byte> chunk(kChunkBytes);
  Checksum checksum;
  for (int64_t offset = 0; offset < covered; offset += kChunkBytes) {
    const std::span bytes = std::span(chunk).first(std::min(kChunkBytes, covered - offset));
    file.read(offset, bytes);
    checksum.add(bytes);
  }
  Checksum::Digest stored{};
  file.read(covered, stored);
  if (stored != checksum.digest()) fail("its contents do not match its checksum");
}

}  // namespace

int64_t content_hash(const State::Entry& entry) {
  Checksum checksum;
  with_host_bytes(entry, [&](std::span<const std::byte> bytes) { checksum.add(bytes); });
  return std::bit_cast<int64_t>(checksum.digest());
}

void write_checkpoint_file(const std::string& path, State contents, io::Metadata metadata,
                           const distributed::Group& group,
                           FunctionRef<Tensor(const std::string& name)> fetch) {
  metadata[kVersionKey] = std::to_string(kVersion);
  // Narrowest and added last, it is laid out last.
  contents.set(kChecksumName, TensorAccess::make({.type = {{Checksum::kBytes}, DType::u8}}));
  SafetensorsLayout layout = lay_out_safetensors(contents, metadata);
  layout.entries.pop_back();

  std::optional<AtomicFile> file;
  Checksum checksum;
  const auto write = [&](std::span<const std::byte> bytes) {
    checksum.add(bytes);
    file->write(bytes);
  };
  on_first_rank(group, [&] {
    file.emplace(path);
    write(std::as_bytes(std::span(layout.start)));
  });
  for (const State::Entry* entry : layout.entries) {
    const State::Entry fetched{entry->path, fetch(entry->path)};
    on_first_rank(group, [&] { with_host_bytes(fetched, write); });
  }
  on_first_rank(group, [&] {
    file->write(checksum.digest());
    file->commit();
  });
}

CheckpointReader::CheckpointReader(const std::string& path, const distributed::Group& group) : group_(group) {
  const std::optional<std::string> damage = ask_first_rank(group, [&]() -> std::optional<std::string> {
    try {
      open(path);
      return std::nullopt;
    } catch (const DamagedCheckpoint& error) {
      return error.what();
    }
  });
  if (damage) throw DamagedCheckpoint(*damage);
  if (group.size() == 1) return;

  const auto json = ask_first_rank(group, [&] { return read_safetensors_json(*file_); });
  const auto data_bytes = ask_first_rank(group, [&] {
    int64_t total = 0;
    for (const StoredTensor& stored : header_.tensors) total += stored.bytes();
    return std::to_string(total);
  });
  header_ = parse_safetensors_header(json.value(), std::stoll(data_bytes.value()));
}

void CheckpointReader::open(const std::string& path) {
  const InputFile& file = file_.emplace(path);
  const std::string json = or_damaged([&] { return read_safetensors_json(file); });
  reject_newer_version(json);
  header_ = or_damaged([&] { return reader_.emplace(file, json).header(); });
  or_damaged([&] { verify(file, header_); });
}

Tensor CheckpointReader::read(const StoredTensor& stored) const {
  const DeviceScope host(Device::cpu());
  Tensor value;
  on_first_rank(group_, [&] { value = reader_->read(stored); });
  return distributed::broadcast(value.defined() ? value : zeros(stored.shape, stored.type.dtype), group_);
}

}  // namespace weft::detail
