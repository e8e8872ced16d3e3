#pragma once

#include <weft/core/error.h>
#include <weft/io/file_path.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {
class RemoteModel;
}

// Models from the Hugging Face hub, in the cache that Python's huggingface_hub uses. Link `weft::hub`.
namespace weft::io {

/// A file is not cached, and the hub is down, out of reach or switched off. Trying later may work.
class HubUnavailable : public Error {
 public:
  using Error::Error;
};

/// A folder ignores all of these.
struct HubOptions {
  /// A branch, a tag or a whole commit hash.
  std::string revision = "main";
  /// If empty, `HF_HUB_CACHE`, or `hub` in `HF_HOME`, or ~/.cache/huggingface/hub.
  std::string cache_folder;
  /// If empty, `HF_ENDPOINT`, or https://huggingface.co.
  std::string endpoint;
  /// If empty, `HF_TOKEN`, or the token that `hf auth login` saved, or none.
  std::string token;
  /// Uses the cache alone, as `HF_HUB_OFFLINE=1` does.
  bool offline = false;
  /// Waits for the hub to say where `revision` points, unless `offline`. Without it, a cached branch is
  /// checked at most every ten minutes, for at most half a second.
  bool refresh = false;
  /// Shows large downloads on standard error, unless `HF_HUB_DISABLE_PROGRESS_BARS=1`.
  bool show_progress = true;
  /// How often a request is repeated after a fault that may pass.
  int64_t retries = 4;
  /// The wait before the first retry. It doubles for each one after that.
  double seconds_before_retry = 0.25;
};

/// The files of one model: those in a folder, or those of one commit on the hub, which are downloaded as they
/// are asked for. Copies are cheap and agree on the commit, and several threads may share one.
///
///     io::ModelFiles files("openai-community/gpt2");
///     State weights = io::load_safetensors(files.path("model.safetensors"));
class ModelFiles {
 public:
  /// A folder that exists is preferred to a model of the same name. Nothing is downloaded yet.
  explicit ModelFiles(const FilePath& name_or_folder, const HubOptions& options = {});

  /// The name or folder as it was given, for messages.
  const std::string& name() const { return name_; }

  /// Where `file`, such as "config.json" or "1_Pooling/config.json", lies on this machine, whole. Throws if
  /// the model has no such file, or if it cannot be fetched.
  std::string path(std::string_view file) const;

  /// As `path`, for a file that a model may lack. While the hub is out of reach, a cached model lacks
  /// whatever is not cached. So when no alternative is found, call `path` on the usual one: its error gives
  /// the cause.
  std::optional<std::string> find(std::string_view file) const;

 private:
  std::string name_;
  /// Null for a folder.
  std::shared_ptr<detail::RemoteModel> remote_;
};

}  // namespace weft::io
