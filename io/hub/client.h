#pragma once

#include <weft/io/hub.h>
#include <weft/io/hub/cache.h>
#include <weft/io/hub/http.h>

#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

struct HubAnswer {
  /// Empty if the server did not say, as a mirror does not with its 404.
  std::string commit;
  /// Nothing if there is no such file.
  std::optional<HubFile> file;
};

/// Asks the hub about one model's files, repeating what fails for a reason that may pass. It throws
/// `NetworkFault` when it gives up, and `Error` when the hub refuses.
class HubClient {
 public:
  HubClient(std::string model, const io::HubOptions& options);

  /// Whether any question has had a proper answer.
  bool has_answered() const { return has_answered_; }

  /// `seconds_at_most` covers all attempts, and is for a caller that can do without the answer.
  HubAnswer ask(const std::string& revision, std::string_view file,
                std::optional<double> seconds_at_most = {});
  void download(std::string_view file, const HubFile& about, PartialFile& partial);

 private:
  std::string url_of(const std::string& revision, std::string_view file) const;
  HubAnswer answer_in(const HttpResponse& response, const std::string& revision) const;
  [[noreturn]] void refused(const HttpResponse& response, const std::string& revision) const;
  double seconds_before_retry(int failures, const NetworkFault& fault) const;

  std::string model_;
  io::HubOptions options_;
  HttpClient http_;
  bool has_answered_ = false;
};

}  // namespace weft::detail
