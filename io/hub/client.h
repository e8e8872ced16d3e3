#pragma once

#include <weft/io/hub.h>
#include <weft/io/hub/cache.h>
#include <weft/io/hub/http.h>

#include <limits>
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

/// How long a question is pressed. A hub that has answered before gets every retry.
struct Patience {
  double seconds_in_all = std::numeric_limits<double>::infinity();
  double seconds_to_connect = 10;
  /// Silence from a hub that has never answered most likely means no network, which waiting does not cure.
  int retries_of_silence = 1;
};

/// Asks the hub about one model's files, repeating what fails for a reason that may pass. It throws
/// `NetworkFault` when it gives up, and `Error` when the hub refuses.
class HubClient {
 public:
  HubClient(std::string model, const io::HubOptions& options);

  /// Whether any question has had a proper answer.
  bool has_answered() const { return has_answered_; }

  HubAnswer ask(const std::string& revision, std::string_view file, const Patience& patience = {});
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
