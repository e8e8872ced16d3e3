#include <weft/core/ops.h>
#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/io/detail/checkpoint_contents.h>
#include <weft/io/detail/checkpoint_file.h>

#include <map>

namespace weft::detail {
namespace {

/// Where a tensor of the file comes from.
struct Source {
  const CheckpointLeaf* leaf;
  /// Empty if it is pooled from all.
  std::optional<int> rank;
};

void reject_reserved_names(const std::vector<CheckpointLeaf>& leaves, const io::Metadata& metadata) {
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(kReservedKeyPrefix))
      fail("metadata keys that start with \"", kReservedKeyPrefix, "\" are reserved; rename \"", key, '"');
  }
  for (const CheckpointLeaf& leaf : leaves) {
    for (const auto& [path, variable] : leaf.leaf.sites) {
      if (path == kChecksumName || path.starts_with(kCopyPrefix))
        fail("the path \"", path, "\" is reserved; rename that field");
    }
  }
}

/// A number that is the same on all ranks just when one value serves them all.
int64_t fingerprint(const CheckpointLeaf& leaf, int rank) {
  if (leaf.owner) return 0;
  if (leaf.is_summed) return rank;
  if (leaf.weight.defined()) return leaf.weight.item<double>() > 0 ? rank + 1 : 0;
  return content_hash({leaf.leaf.path(), leaf.leaf.value()});
}

/// For each of `numbers`, whether some rank has another in its place.
std::vector<bool> differ_between_ranks(const std::vector<int64_t>& numbers, const distributed::Group& group) {
  const DeviceScope host(Device::cpu());
  const std::vector<int64_t> all = distributed::all_gather(tensor(numbers), group).to_vector<int64_t>();
  std::vector<bool> differ(numbers.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != numbers[i % numbers.size()]) differ[i % numbers.size()] = true;
  }
  return differ;
}

std::vector<bool> need_copies(const std::vector<CheckpointLeaf>& leaves, const distributed::Group& group) {
  if (group.size() == 1) return std::vector<bool>(leaves.size());
  std::vector<int64_t> fingerprints;
  fingerprints.reserve(leaves.size());
  for (const CheckpointLeaf& leaf : leaves) fingerprints.push_back(fingerprint(leaf, group.rank()));
  return differ_between_ranks(fingerprints, group);
}

/// Brings it to rank 0.
Tensor fetch(const Source& source, const distributed::Group& group) {
  const CheckpointLeaf& leaf = *source.leaf;
  if (source.rank == 0) return group.rank() == 0 ? leaf.leaf.value() : Tensor();

  const DeviceScope host(Device::cpu());
  const bool gives = source.rank.value_or(group.rank()) == group.rank();
  const Tensor own = gives ? to(leaf.leaf.value(), Device::cpu()) : zeros(leaf.type.shape, leaf.type.dtype);
  if (source.rank) return distributed::broadcast(own, group, *source.rank);
  if (leaf.is_summed) return distributed::all_reduce(own, group);
  return distributed::weighted_mean(own, to(leaf.weight, Device::cpu()), group);
}

}  // namespace

void write_checkpoint(const std::string& path, const io::CheckpointParts& parts, io::Metadata metadata,
                      const distributed::Group& group) {
  const std::vector<CheckpointLeaf> leaves = checkpoint_leaves(parts, group);
  reject_reserved_names(leaves, metadata);
  if (group.size() > 1) metadata[kRanksKey] = std::to_string(group.size());

  const std::vector<bool> has_copies = need_copies(leaves, group);
  State contents;
  std::map<std::string, Source> sources;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const CheckpointLeaf& leaf = leaves[i];
    const Tensor type_only = TensorAccess::make({.type = leaf.type});
    const bool is_pooled = has_copies[i] && (leaf.is_summed || leaf.weight.defined());
    leaf.leaf.add_to(contents, type_only);
    sources[leaf.leaf.path()] = {&leaf, is_pooled ? std::nullopt : std::optional(leaf.owner.value_or(0))};
    for (int rank = 0; has_copies[i] && rank < group.size(); ++rank) {
      const std::string name = copy_name(rank, leaf.leaf.path());
      contents.set(name, type_only);
      sources[name] = {&leaf, rank};
    }
  }
  write_checkpoint_file(path, std::move(contents), std::move(metadata), group,
                        [&](const std::string& name) { return fetch(sources.at(name), group); });
}

}  // namespace weft::detail
