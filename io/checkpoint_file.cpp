#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/module/split.h>
#include <weft/io/checkpoint_file.h>
#include <weft/io/safetensors_file.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <map>

namespace weft::detail {
namespace {

constexpr int64_t kVersion = 1;
constexpr std::string_view kReservedPrefix = "weft.";
constexpr const char* kVersionKey = "weft.checkpoint_version";
/// The file's last tensor. There, it can cover all the rest, header included, in one pass with no seeking.
constexpr std::string_view kChecksumName = "__checksum__";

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

/// All the parts as one tree, so that a variable that two of them share is one leaf.
TreeRef whole_tree(const io::CheckpointParts& parts) {
  return {&parts, [](const void* object, Visitor& visitor, const Path& path) {
            for (const auto& part : *static_cast<const io::CheckpointParts*>(object)) {
              part.tree.walk(visitor, part.name.empty() ? path : Path(path, part.name));
            }
          }};
}

/// Null if `path` lies in none of them.
const io::CheckpointParts::Part* part_with(const io::CheckpointParts& parts, const std::string& path) {
  for (const auto& part : parts) {
    if (part.name.empty() || path == part.name || path.starts_with(part.name + '.')) return &part;
  }
  return nullptr;
}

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

/// The stored tensor for each of `leaves`. Throws unless the two match exactly.
std::vector<const StoredTensor*> match(const std::vector<Leaf>& leaves, const SafetensorsHeader& header,
                                       const io::CheckpointParts& parts) {
  std::map<std::string, const StoredTensor*> unclaimed;
  for (const StoredTensor& stored : header.tensors) {
    if (stored.name != kChecksumName && part_with(parts, stored.name) != nullptr)
      unclaimed.emplace(stored.name, &stored);
  }

  std::vector<const StoredTensor*> sources;
  std::vector<std::string> missing;
  for (const Leaf& leaf : leaves) {
    if (leaf.field != nullptr && part_with(parts, leaf.path())->is_const) {
      fail('"', leaf.path(), "\" is a plain tensor in a const object; pass that part without const");
    }
    const auto site = std::ranges::find_if(
        leaf.sites, [&](const Leaf::Site& candidate) { return unclaimed.contains(candidate.path); });
    if (site == leaf.sites.end()) {
      missing.push_back(leaf.path());
      continue;
    }
    const StoredTensor& stored = *sources.emplace_back(unclaimed.extract(site->path).mapped());
    if (const TensorType saved{stored.shape, stored.type.dtype}; saved != type_of(leaf.stored())) {
      fail('"', site->path, "\" is ", saved, " there, but ", type_of(leaf.stored()),
           " here; build everything as it was built when it was saved");
    }
  }

  if (missing.empty() && unclaimed.empty()) return sources;
  std::vector<std::string> unknown;
  unknown.reserve(unclaimed.size());
  for (const auto& [path, stored] : unclaimed) unknown.push_back(path);
  fail(missing.empty() ? "" : concat("it lacks ", list_paths(missing), "; "),
       unknown.empty() ? "" : concat("nothing here takes its ", list_paths(unknown), "; "),
       "build everything as it was built when it was saved");
}

}  // namespace

void write_checkpoint(const std::string& path, const io::CheckpointParts& parts, io::Metadata metadata) {
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(kReservedPrefix))
      fail("metadata keys that start with \"", kReservedPrefix, "\" are reserved; rename \"", key, '"');
  }
  metadata[kVersionKey] = std::to_string(kVersion);

  State state = state_of(whole_tree(parts), everything);
  if (state.contains(kChecksumName)) fail("the path \"", kChecksumName, "\" is reserved; rename that field");
  // Only its type is used. Narrowest and added last, it is laid out last.
  state.set(kChecksumName, TensorAccess::make({.type = {{Checksum::kBytes}, DType::u8}}));
  SafetensorsLayout layout = lay_out_safetensors(state, metadata);
  layout.entries.pop_back();

  AtomicFile file(path);
  Checksum checksum;
  const auto write = [&](std::span<const std::byte> bytes) {
    checksum.add(bytes);
    file.write(bytes);
  };
  write(std::as_bytes(std::span(layout.start)));
  for (const State::Entry* entry : layout.entries) with_host_bytes(*entry, write);
  file.write(checksum.digest());
  file.commit();
}

io::Metadata read_checkpoint(const std::string& path, const io::CheckpointParts& parts) {
  const InputFile file(path);
  const std::string json = or_damaged([&] { return read_safetensors_json(file); });
  reject_newer_version(json);
  const SafetensorsReader reader = or_damaged([&] { return SafetensorsReader(file, json); });
  or_damaged([&] { verify(file, reader.header()); });

  const std::vector<Leaf> leaves = leaves_of(whole_tree(parts));
  const std::vector<const StoredTensor*> sources = match(leaves, reader.header(), parts);
  // The file is read a second time, so that each old value is released before the next new one is made.
  for (size_t i = 0; i < leaves.size(); ++i) {
    const DeviceScope scope(leaves[i].stored().device());
    if (leaves[i].field != nullptr) {
      *const_cast<Tensor*>(leaves[i].field) = reader.read(*sources[i]);  // `match` refused const parts
    } else {
      leaves[i].variable()->assign(reader.read(*sources[i]));
    }
  }

  io::Metadata metadata = reader.header().metadata;
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(kReservedPrefix); });
  return metadata;
}

}  // namespace weft::detail

namespace weft::io {

CheckpointParts::CheckpointParts(std::initializer_list<Part> parts) : parts_(parts) {
  if (parts_.empty()) fail("checkpoint: there are no parts; name some, as in {{\"model\", model}}");
  for (const Part& part : parts_) {
    if (part.name.empty() || part.name.find('.') != std::string::npos)
      fail("checkpoint: a part is named \"", part.name,
           "\"; give it a name that is not empty and has no dot");
    if (std::ranges::count(parts_, part.name, &Part::name) > 1)
      fail("checkpoint: two parts are named \"", part.name, "\"; give each a name of its own");
  }
}

void save_checkpoint(const FilePath& path, const CheckpointParts& parts, const Metadata& metadata) {
  detail::naming_file("save_checkpoint: cannot write", path,
                      [&] { detail::write_checkpoint(path.string(), parts, metadata); });
}

Metadata load_checkpoint(const FilePath& path, const CheckpointParts& parts) {
  return detail::naming_file("load_checkpoint: cannot load", path,
                             [&] { return detail::read_checkpoint(path.string(), parts); });
}

}  // namespace weft::io
