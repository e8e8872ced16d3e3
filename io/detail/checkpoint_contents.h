#pragma once

#include <weft/core/tensor_impl.h>
#include <weft/graph/module/leaves.h>
#include <weft/io/checkpoint.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a checkpoint holds. Under its path, each leaf has the value that one process would have. A leaf that
// differs between ranks also has a copy from each. Errors from here give the cause alone.
namespace weft::detail {

/// The metadata that says how many ranks saved, if more than one did.
inline constexpr const char* kRanksKey = "weft.ranks";
inline constexpr std::string_view kCopyPrefix = "__rank_";

struct CheckpointLeaf {
  /// Only its path, if another rank owns it.
  Leaf leaf;
  TensorType type;
  /// Set if it exists on one rank only.
  std::optional<int> owner;
  /// Whether one process would hold the sum over the ranks.
  bool is_summed = false;
  /// If defined, one process would hold the mean over the ranks, in which this is this rank's weight.
  Tensor weight;
};

/// The leaves that any rank of `group` has, in the same order on each.
std::vector<CheckpointLeaf> checkpoint_leaves(const io::CheckpointParts& parts,
                                              const distributed::Group& group);

/// What one rank's own value of a leaf is stored as.
std::string copy_name(int rank, const std::string& path);

void write_checkpoint(const std::string& path, const io::CheckpointParts& parts, io::Metadata metadata,
                      const distributed::Group& group);
io::Metadata read_checkpoint(const std::string& path, const io::CheckpointParts& parts,
                             const distributed::Group& group);

}  // namespace weft::detail
