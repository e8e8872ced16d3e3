#pragma once

#include <weft/io/hub/cache.h>
#include <weft/io/hub/http.h>
#include <weft/io/progress.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::detail {

/// Fills a partial file from one response after another, keeping only bytes that can be the file's.
class Download final : public HttpReceiver {
 public:
  Download(std::string_view file, int64_t size, PartialFile& partial, bool show_progress);

  /// How many of the first bytes are here.
  int64_t held() const { return held_; }

  void start(const HttpResponse& response) override;
  void receive(std::string_view bytes) override;
  /// After a response that ended as its server meant it to. Throws if the file is not whole.
  void finish();

 private:
  [[noreturn]] void start_again(std::string_view what_was_sent);

  const int64_t size_;
  PartialFile& partial_;
  int64_t held_;
  /// Of the next byte to arrive. It is below `held_` when a server ignores the range.
  int64_t offset_ = 0;
  std::optional<io::Progress> progress_;
  int64_t megabytes_left_ = 0;
};

}  // namespace weft::detail
