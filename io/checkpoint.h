#pragma once

#include <weft/distributed/group.h>
#include <weft/graph/module/reflect.h>
#include <weft/io/file_path.h>
#include <weft/io/safetensors.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

// Saving a run so that it can go on later. docs/checkpoints.md describes the format.
//
// Given a group, every rank makes each call, with the same arguments, and gets the same result or error. Only
// rank 0 touches the disk. What any number of ranks saved, any number can load.
namespace weft::io {
class CheckpointParts;
}

namespace weft::detail {

struct CheckpointPart {
  template <class Tree>
  CheckpointPart(std::string part_name, Tree& object)
      : name(std::move(part_name)), tree(tree_ref(object)), is_const(std::is_const_v<Tree>) {}

  std::string name;
  TreeRef tree;
  /// Then its variables can be loaded, but not its plain tensor fields.
  bool is_const;
};

const std::vector<CheckpointPart>& parts_of(const io::CheckpointParts& parts);

}  // namespace weft::detail

namespace weft::io {

/// What a checkpoint is saved from and loaded into: one tree, or several with names.
///
///     const io::CheckpointParts parts{{"model", model}, {"optimizer", optimizer}, {"rngs", rngs}};
///
/// It borrows the trees. Their variables and tensors are saved, under paths such as `model.up.weight`.
/// Plain fields and the train/eval mode are not.
class CheckpointParts {
 public:
  /// Pairs of a name, which has no dot, and a tree.
  CheckpointParts(std::initializer_list<detail::CheckpointPart> parts);
  /// One tree, whose paths get no prefix.
  template <class Tree>
    requires(!std::same_as<std::remove_const_t<Tree>, CheckpointParts>)
  CheckpointParts(Tree& tree) : parts_{detail::CheckpointPart("", tree)} {}

 private:
  friend const std::vector<detail::CheckpointPart>& detail::parts_of(const CheckpointParts& parts);

  std::vector<detail::CheckpointPart> parts_;
};

/// Writes one checkpoint, a tensor at a time. It is on the disk when this returns, and a save that fails or
/// is killed leaves the file at `path` as it was. Metadata keys that start with "weft." are reserved.
void save_checkpoint(const FilePath& path, const CheckpointParts& parts, const Metadata& metadata = {},
                     const distributed::Group& group = {});

/// Sets every leaf of `parts`, each on the device that it is on, and returns the metadata. Damage, a newer
/// format, and a missing or unknown path, shape or dtype are errors that change nothing. Parts of the file
/// that are not named are passed over, so `{{"model", model}}` loads the model alone.
Metadata load_checkpoint(const FilePath& path, const CheckpointParts& parts,
                         const distributed::Group& group = {});

struct CheckpointOptions {
  /// How many of the newest to keep.
  int64_t keep = 3;
  /// Hears of damaged files, interrupted saves and files set aside. By default they go to standard error.
  std::function<void(const std::string& message)> warn;
  /// The ranks that save and restore together. Only rank 0 warns.
  distributed::Group group;
};

/// The checkpoint that a run resumed from.
struct RestoredCheckpoint {
  int64_t step = 0;
  std::string path;
  Metadata metadata;
};

/// One run's checkpoints, in a folder. Keep one for the whole run.
///
///     io::Checkpoints checkpoints("out/checkpoints");
///     const auto restored = checkpoints.restore(parts);
///     for (int64_t step = restored ? restored->step + 1 : 1; step <= steps; ++step) {
///       train_step(model, optimizer);
///       if (step % 100 == 0) checkpoints.save(step, parts);
///     }
class Checkpoints {
 public:
  /// Touches nothing on the disk yet.
  explicit Checkpoints(const FilePath& folder, CheckpointOptions options = {});

  /// Loads the newest checkpoint that is intact, with a warning for each that is not, and changes no file.
  /// Empty if the folder has none at all; if it has only damaged ones, that is an error.
  std::optional<RestoredCheckpoint> restore(const CheckpointParts& parts);

  /// Writes a checkpoint and returns its path. Only once it is on the disk are the oldest removed.
  /// Steps must not go backwards.
  std::string save(int64_t step, const CheckpointParts& parts, const Metadata& metadata = {});

  /// Makes the folder, and locks other processes out of saving there. Checkpoints that this run does not
  /// follow from, which is all of them unless it was restored, move to a new subfolder, whose path is
  /// returned. The first `save` does this too; call it sooner to fail before training, not after.
  std::optional<std::string> claim();

  /// The steps that the folder has checkpoints for, intact or not, oldest first. One rank may ask alone.
  std::vector<int64_t> steps() const;
  /// Where the checkpoint of `step` lies or would lie.
  std::string path_of(int64_t step) const;

 private:
  std::optional<std::string> claim_here();
  std::optional<std::string> set_aside_others() const;
  void prune() const;

  std::string folder_;
  CheckpointOptions options_;
  std::optional<int64_t> last_step_;  // restored or saved
  std::shared_ptr<const void> lock_;
};

}  // namespace weft::io
