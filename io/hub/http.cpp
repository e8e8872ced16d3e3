#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub/http.h>

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <exception>
#include <utility>

namespace weft::detail {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

/// To libcurl, 0 is no limit.
long milliseconds(double seconds) { return std::max(1L, std::lround(seconds * 1000)); }

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_NO_DEFAULT_PORT);
  const CurlText owner(text, curl_free);
  return text == nullptr ? "" : lower_case(text);
}

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) fail("libcurl could not start");
  return curl;
}

HttpResponse response_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  HttpResponse response{.status = static_cast<int>(status)};
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    response.headers.emplace(lower_case(header->name), header->value);
  }
  char* location = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) response.location = location;
  return response;
}

/// Hands a body to its receiver, and carries an exception around libcurl's C frames.
struct Delivery {
  CURL* curl;
  HttpReceiver* receiver;
  bool started = false;
  std::exception_ptr error;

  static size_t write(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& delivery = *static_cast<Delivery*>(self);
    long status = 0;
    curl_easy_getinfo(delivery.curl, CURLINFO_RESPONSE_CODE, &status);
    if (delivery.receiver == nullptr || (status != 200 && status != 206)) return count;
    try {
      if (!std::exchange(delivery.started, true)) delivery.receiver->start(response_of(delivery.curl));
      delivery.receiver->receive({bytes, count});
      return count;
    } catch (...) {
      delivery.error = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }
};

NetworkFault::Kind kind_of(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT: return NetworkFault::Kind::silent;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return NetworkFault::Kind::untrusted;
    default: return NetworkFault::Kind::passing;
  }
}

}  // namespace

std::string HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<int64_t> HttpResponse::number(std::string_view name) const {
  const std::string text = header(name);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const bool valid = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = valid ? part_of(parsed.get(), CURLUPART_SCHEME) : "";
  if (scheme != "http" && scheme != "https") {
    fail('"', printable(url), "\" is not an https:// or http:// address; check HF_ENDPOINT");
  }
  const std::string port = part_of(parsed.get(), CURLUPART_PORT);
  return concat(scheme, "://", part_of(parsed.get(), CURLUPART_HOST), port.empty() ? "" : ":", port);
}

std::string url_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    if (kept.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += CurlText(curl_easy_escape(nullptr, &c, 1), curl_free).get();
    }
  }
  return encoded;
}

HttpClient::HttpClient(const std::string& home, std::string token)
    : home_origin_(origin_of(home)), token_(std::move(token)), curl_(new_handle(), curl_easy_cleanup) {}

HttpResponse HttpClient::head(const std::string& url, double seconds_to_connect, double seconds_at_most) {
  curl_easy_reset(curl_.get());
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_CONNECTTIMEOUT_MS, milliseconds(seconds_to_connect));
  curl_easy_setopt(curl_.get(), CURLOPT_TIMEOUT_MS, milliseconds(seconds_at_most));
  return perform(url, nullptr);
}

HttpResponse HttpClient::get(const std::string& url, int64_t offset, double seconds_stalled,
                             HttpReceiver& receiver) {
  curl_easy_reset(curl_.get());
  if (offset > 0) curl_easy_setopt(curl_.get(), CURLOPT_RANGE, concat(offset, '-').c_str());
  curl_easy_setopt(curl_.get(), CURLOPT_CONNECTTIMEOUT_MS, milliseconds(seconds_stalled));
  curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_TIME, std::lround(std::ceil(seconds_stalled)));
  curl_easy_setopt(curl_.get(), CURLOPT_BUFFERSIZE, 512L << 10);
  return perform(url, &receiver);
}

void HttpClient::trust_authorities() {
  if (!authorities_) authorities_ = find_authorities();
  if (std::string& certificates = authorities_->certificates; !certificates.empty()) {
    curl_blob blob{.data = certificates.data(), .len = certificates.size(), .flags = CURL_BLOB_COPY};
    curl_easy_setopt(curl_.get(), CURLOPT_CAINFO_BLOB, &blob);
    curl_easy_setopt(curl_.get(), CURLOPT_PROXY_CAINFO_BLOB, &blob);
  }
  if (!authorities_->folders.empty()) {
    curl_easy_setopt(curl_.get(), CURLOPT_CAPATH, authorities_->folders.c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_PROXY_CAPATH, authorities_->folders.c_str());
  }
}

HttpResponse HttpClient::perform(const std::string& url, HttpReceiver* receiver) {
  CURL* curl = curl_.get();
  const std::string origin = origin_of(url);
  if (origin.starts_with("https:")) {
    trust_authorities();
  } else if (home_origin_.starts_with("https:")) {
    fail("the hub redirected to ", origin, ", which is not encrypted; check HF_ENDPOINT");
  } else if (const std::string proxy = environment_variable("HTTP_PROXY");
             !proxy.empty() && environment_variable("http_proxy").empty() &&
             environment_variable("REQUEST_METHOD").empty()) {
    // libcurl reads every other proxy variable. It leaves this one since a CGI program's clients can set it.
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy.c_str());
  }

  // Sizes and offsets are those of the file itself.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (has_token() && origin == home_origin_) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + token_).c_str());
  }
  Delivery delivery{.curl = curl, .receiver = receiver};
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "weft");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // Otherwise a time limit would still wait for a name server that does not answer.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Delivery::write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &delivery);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  if (delivery.error) std::rethrow_exception(delivery.error);
  if (code != CURLE_OK) {
    throw NetworkFault(
        kind_of(code),
        concat(origin, ": ", printable(cause[0] != '\0' ? cause.data() : curl_easy_strerror(code))));
  }
  return response_of(curl);
}

}  // namespace weft::detail
