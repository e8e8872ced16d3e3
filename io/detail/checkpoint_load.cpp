#include <weft/core/ops/creation.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/deferred.h>
#include <weft/io/detail/checkpoint_contents.h>
#include <weft/io/detail/checkpoint_file.h>

#include <algorithm>
#include <map>

namespace weft::detail {
namespace {

using StoredByName = std::map<std::string, const StoredTensor*>;

/// Null if `path` lies in none of them.
const CheckpointPart* part_with(const io::CheckpointParts& parts, const std::string& path) {
  for (const auto& part : parts_of(parts)) {
    if (part.name.empty() || path == part.name || path.starts_with(part.name + '.')) return &part;
  }
  return nullptr;
}

const StoredTensor* checked(const StoredTensor* stored, const CheckpointLeaf& leaf) {
  if (const TensorType saved{stored->shape, stored->type.dtype}; saved != leaf.type) {
    fail('"', stored->name, "\" is ", saved, " there, but ", leaf.type,
         " here; build everything as it was built when it was saved");
  }
  return stored;
}

/// The stored tensor for each of `leaves`. Throws unless the two match exactly.
std::vector<const StoredTensor*> match(const std::vector<CheckpointLeaf>& leaves, StoredByName unclaimed,
                                       const io::CheckpointParts& parts) {
  std::erase_if(unclaimed, [&](const auto& entry) {
    const std::string& name = entry.first;
    return name == kChecksumName || name.starts_with(kCopyPrefix) || part_with(parts, name) == nullptr;
  });

  std::vector<const StoredTensor*> sources;
  std::vector<std::string> missing;
  for (const CheckpointLeaf& wanted : leaves) {
    const Leaf& leaf = wanted.leaf;
    if (leaf.field != nullptr && part_with(parts, leaf.path())->is_const) {
      fail('"', leaf.path(), "\" is a plain tensor in a const object; pass that part without const");
    }
    const auto site = std::ranges::find_if(
        leaf.sites, [&](const Leaf::Site& candidate) { return unclaimed.contains(candidate.path); });
    if (site == leaf.sites.end()) {
      missing.push_back(leaf.path());
    } else {
      sources.push_back(checked(unclaimed.extract(site->path).mapped(), wanted));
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

/// Gives each rank its value of a leaf.
class LeafLoader {
 public:
  LeafLoader(const CheckpointReader& reader, const distributed::Group& group)
      : reader_(reader), group_(group) {
    for (const StoredTensor& stored : reader.header().tensors) stored_.emplace(stored.name, &stored);
    const auto ranks = reader.header().metadata.find(kRanksKey);
    has_same_ranks_ =
        ranks != reader.header().metadata.end() && ranks->second == std::to_string(group.size());
  }

  const StoredByName& stored() const { return stored_; }

  /// Each rank's own value of a leaf, or none if `source` serves them all. Throws if one does not fit.
  std::vector<const StoredTensor*> copies_of(const CheckpointLeaf& leaf, const StoredTensor& source) const {
    if (leaf.owner || !has_same_ranks_ || !stored_.contains(copy_name(0, source.name))) return {};
    std::vector<const StoredTensor*> copies;
    for (int rank = 0; rank < group_.size(); ++rank) {
      const auto stored = stored_.find(copy_name(rank, source.name));
      if (stored == stored_.end()) fail("it lacks \"", copy_name(rank, source.name), '"');
      copies.push_back(checked(stored->second, leaf));
    }
    return copies;
  }

  /// Undefined if this rank is to stay as it is.
  Tensor value(const CheckpointLeaf& leaf, const StoredTensor& source) const {
    if (const auto copies = copies_of(leaf, source); !copies.empty()) return own_copy(copies);
    const Tensor whole = reader_.read(source);
    if (leaf.owner) return leaf.owner == group_.rank() ? whole : Tensor();
    if (leaf.is_summed && group_.rank() > 0) return zeros_like(whole);
    return !has_same_ranks_ && is_seeded_by_rank(leaf.leaf) ? Tensor() : whole;
  }

 private:
  Tensor own_copy(const std::vector<const StoredTensor*>& copies) const {
    Tensor own;
    for (int rank = 0; rank < group_.size(); ++rank) {
      Tensor copy = reader_.read(*copies[rank]);
      if (rank == group_.rank()) own = std::move(copy);
    }
    return own;
  }

  /// Whether the program gave this rank another random stream than rank 0, which loading must not undo.
  bool is_seeded_by_rank(const Leaf& leaf) const {
    if (group_.size() == 1 || !leaf.is_chosen_by(of<RngState>) || is_deferred(leaf.stored())) return false;
    const Tensor own = to(leaf.stored(), Device::cpu());
    return !have_same_bytes(own, distributed::broadcast(own, group_));
  }

  const CheckpointReader& reader_;
  distributed::Group group_;
  StoredByName stored_;
  bool has_same_ranks_ = false;
};

}  // namespace

io::Metadata read_checkpoint(const std::string& path, const io::CheckpointParts& parts,
                             const distributed::Group& group) {
  const CheckpointReader reader(path, group);
  const LeafLoader loader(reader, group);
  const std::vector<CheckpointLeaf> leaves = checkpoint_leaves(parts, group);
  const std::vector<const StoredTensor*> sources = match(leaves, loader.stored(), parts);
  // Whatever does not fit must be found before any leaf changes.
  for (size_t i = 0; i < leaves.size(); ++i) loader.copies_of(leaves[i], *sources[i]);
  // The file is read a second time, so that each old value is released before the next new one is made.
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Leaf& leaf = leaves[i].leaf;
    const Tensor value = loader.value(leaves[i], *sources[i]);
    if (!value.defined()) continue;
    if (leaf.field != nullptr) {
      *const_cast<Tensor*>(leaf.field) = to(value, leaf.stored().device());  // `match` refused const parts
    } else {
      leaf.variable()->assign(to(value, leaf.stored().device()));
    }
  }

  io::Metadata metadata = reader.header().metadata;
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(kReservedKeyPrefix); });
  return metadata;
}

}  // namespace weft::detail
