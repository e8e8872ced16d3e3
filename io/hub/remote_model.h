#pragma once

#include <weft/io/hub.h>
#include <weft/io/hub/cache.h>
#include <weft/io/hub/client.h>

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// A model on the hub: decides which commit it is, and when the cache will do without asking.
class RemoteModel {
 public:
  RemoteModel(std::string name, const io::HubOptions& options);

  /// Returns nothing only for a file that is not `required`.
  std::optional<std::string> locate(std::string_view file, bool required);

 private:
  void start_from_cache(std::string_view file);
  std::optional<std::string> fetch(std::string_view file, bool required);
  std::optional<HubAnswer> ask_if_reachable(std::string_view file);
  std::nullopt_t missing(bool required) const;
  HubClient& client();

  const std::string name_;
  const io::HubOptions options_;
  const ModelCache cache_;

  std::mutex mutex_;
  /// Made at the first request, so that a cached model never starts libcurl.
  std::optional<HubClient> client_;
  bool started_ = false;
  /// Empty until it is known, and then it stays.
  std::string commit_;
  /// The cache's ref moves only once the new commit has a file: to Python, a ref to nothing is damage.
  bool ref_is_behind_ = false;
  bool out_of_reach_ = false;
};

}  // namespace weft::detail
