#pragma once

#include <weft/core/error.h>
#include <weft/io/hub/environment.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// A request came to nothing for a reason that lies with the network or the server.
class NetworkFault : public Error {
 public:
  enum class Kind : uint8_t {
    silent,     // nothing answered
    passing,    // an answer broke off, or said to come back
    untrusted,  // the certificate was not accepted
  };

  NetworkFault(Kind kind, const std::string& cause, double seconds_to_wait = 0)
      : Error(cause), kind(kind), seconds_to_wait(seconds_to_wait) {}

  Kind kind;
  double seconds_to_wait;
};

struct HttpResponse {
  int status = 0;
  /// By names in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  /// Where a redirect leads, as a whole URL.
  std::string location;

  /// Empty if there is none.
  std::string header(std::string_view name) const;
  /// Nothing unless the header is a whole number, 0 or more.
  std::optional<int64_t> number(std::string_view name) const;
};

/// Takes the body of a successful response. Either call may throw to end the transfer.
class HttpReceiver {
 public:
  virtual ~HttpReceiver() = default;
  virtual void start(const HttpResponse& response) = 0;
  virtual void receive(std::string_view bytes) = 0;
};

/// "scheme://host:port" in one spelling, with no password and no default port. Throws unless `url` is HTTP or
/// HTTPS.
std::string origin_of(const std::string& url);

/// `text` with all but letters, digits, "-._~" and `kept` percent-encoded.
std::string url_encoded(std::string_view text, std::string_view kept = "");

/// Makes requests one at a time, keeping connections open between them. It follows no redirect by itself.
class HttpClient {
 public:
  /// `token` goes with the requests to `home`'s origin, and with no others.
  HttpClient(const std::string& home, std::string token);

  bool has_token() const { return !token_.empty(); }

  HttpResponse head(const std::string& url, double seconds_to_connect, double seconds_at_most);
  /// Asks for the bytes from `offset` on, and gives up after `seconds_stalled` without any.
  HttpResponse get(const std::string& url, int64_t offset, double seconds_stalled, HttpReceiver& receiver);

 private:
  HttpResponse perform(const std::string& url, HttpReceiver* receiver);
  void trust_authorities();

  std::string home_origin_;
  std::string token_;
  std::optional<Authorities> authorities_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace weft::detail
