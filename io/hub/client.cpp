#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub/client.h>
#include <weft/io/hub/download.h>
#include <weft/io/hub/environment.h>
#include <weft/io/hub/names.h>
#include <weft/io/hub/notify.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

namespace weft::detail {
namespace {

using Kind = NetworkFault::Kind;
using Seconds = std::chrono::duration<double>;

constexpr int kMostRedirects = 10;
constexpr double kLongestWaitSeconds = 60;
constexpr double kLongestSilentWaitSeconds = 2;

double now() { return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void wait_after(const NetworkFault& fault, double seconds) {
  if (seconds > kLongestSilentWaitSeconds) notify(fault.what(), "; trying again in ", seconds, " s");
  std::this_thread::sleep_for(Seconds(seconds));
}

/// Calls `send` for `url` and for each place that it redirects to, until `send` returns a response with no
/// location.
template <class Send>
HttpResponse follow(std::string url, const Send& send) {
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    HttpResponse response = send(url);
    if (response.location.empty()) return response;
    url = response.location;
  }
  fail("the hub redirected more than ", kMostRedirects, " times; check HF_ENDPOINT and your proxy");
}

/// The hub redirects a model's old name to its new one, a small file to another path, and a large file to a
/// store. It describes the file in the redirect, and a large one so fully that the store need not be asked.
HttpResponse describe(HttpClient& http, const std::string& first_url, double seconds_to_connect,
                      double deadline) {
  decltype(HttpResponse::headers) described;
  HttpResponse last = follow(first_url, [&](const std::string& url) {
    HttpResponse response = http.head(url, seconds_to_connect, deadline - now());
    for (const char* name : {"x-repo-commit", "x-linked-etag", "x-linked-size"}) {
      if (response.headers.contains(name)) described.emplace(name, response.header(name));
    }
    return !response.location.empty() && described.size() == 3 ? HttpResponse{.status = 200} : response;
  });
  described.merge(last.headers);
  last.headers = std::move(described);
  return last;
}

std::string blob_name(const HttpResponse& response) {
  std::string etag = response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::string status_of(const HttpResponse& response) {
  const std::string message = printable(response.header("x-error-message"));
  return concat("HTTP ", response.status, message.empty() ? "" : ": ", message);
}

[[noreturn]] void not_a_hub(std::string_view what, std::string_view value) {
  fail("the server gave ", excerpt(value), " as the file's ", what,
       ", so it does not seem to be a model hub; check HF_ENDPOINT and your proxy");
}

}  // namespace

HubClient::HubClient(std::string model, const io::HubOptions& options)
    : model_(std::move(model)), options_(options), http_(options.endpoint, find_token(options)) {}

HubAnswer HubClient::ask(const std::string& revision, std::string_view file, const Patience& patience) {
  const std::string url = url_of(revision, file);
  const double deadline = now() + patience.seconds_in_all;
  for (int failures = 0;; ++failures) {
    try {
      const double limit = std::min(deadline, now() + timeout_seconds("HF_HUB_ETAG_TIMEOUT"));
      HubAnswer answer = answer_in(describe(http_, url, patience.seconds_to_connect, limit), revision);
      has_answered_ = true;
      return answer;
    } catch (const NetworkFault& fault) {
      const double wait = seconds_before_retry(failures, fault);
      if (fault.kind == Kind::untrusted || failures >= options_.retries || now() + wait >= deadline) throw;
      if (fault.kind == Kind::silent && !has_answered_ && failures >= patience.retries_of_silence) throw;
      wait_after(fault, wait);
    }
  }
}

void HubClient::download(std::string_view file, const HubFile& about, PartialFile& partial) {
  Download download(file, about.size, partial, options_.show_progress);
  const double seconds_stalled = timeout_seconds("HF_HUB_DOWNLOAD_TIMEOUT");
  int64_t furthest = download.held();
  int failures = 0;
  while (download.held() < about.size) {
    try {
      // From the hub each time, since the address that it gives in the store expires.
      const HttpResponse response = follow(url_of(about.commit, file), [&](const std::string& url) {
        return http_.get(url, download.held(), seconds_stalled, download);
      });
      // 416 refuses the range, so what is held cannot be the start of this file.
      const int status = response.status;
      if (status != 200 && status != 206 && status != 416) refused(response, about.commit);
      download.finish();
    } catch (const NetworkFault& fault) {
      // A poor connection may break any number of times, so long as each gets further.
      if (download.held() > furthest) failures = 0;
      furthest = std::max(furthest, download.held());
      if (fault.kind == Kind::untrusted || failures >= options_.retries) throw;
      wait_after(fault, seconds_before_retry(failures++, fault));
    }
  }
}

std::string HubClient::url_of(const std::string& revision, std::string_view file) const {
  return concat(options_.endpoint, '/', model_, "/resolve/", url_encoded(revision), '/',
                url_encoded(file, "/"));
}

HubAnswer HubClient::answer_in(const HttpResponse& response, const std::string& revision) const {
  const std::string code = response.header("x-error-code");
  const bool missing = response.status == 404 && (code.empty() || code == "EntryNotFound");
  if (response.status != 200 && !missing) refused(response, revision);
  if (missing && (code.empty() || !response.headers.contains("x-repo-commit"))) return {};

  const std::string commit = response.header("x-repo-commit");
  if (!is_commit_hash(commit) || (is_commit_hash(revision) && commit != revision)) {
    not_a_hub("commit", commit);
  }
  if (missing) return {.commit = commit};

  const std::string blob = blob_name(response);
  if (!is_blob_name(blob)) not_a_hub("etag", blob);
  const char* size_header = response.headers.contains("x-linked-size") ? "x-linked-size" : "content-length";
  const std::optional<int64_t> size = response.number(size_header);
  if (!size) not_a_hub("size", response.header(size_header));
  return {.commit = commit, .file = HubFile{.commit = commit, .blob = blob, .size = *size}};
}

void HubClient::refused(const HttpResponse& response, const std::string& revision) const {
  const int status = response.status;
  const std::string hub = origin_of(options_.endpoint);
  if (status == 408 || status == 429 || status >= 500) {
    throw NetworkFault(Kind::passing, concat(hub, ": ", status_of(response)),
                       static_cast<double>(response.number("retry-after").value_or(0)));
  }
  const std::string code = response.header("x-error-code");
  const std::string said = concat(" (", status_of(response), "); ");
  const char* token_advice =
      http_.has_token() ? "check that your token (HF_TOKEN, or the saved one) is valid and may read it"
                        : "set HF_TOKEN to a token that may read it";
  if (code == "RevisionNotFound") {
    fail("it has no revision \"", revision, '"', said, "name one of its branches, tags or commits");
  }
  if (code == "GatedRepo") {
    fail("the model is gated", said, "accept its terms on its page, and ", token_advice);
  }
  if (status == 407) {
    fail("the proxy wants a password", said, "put it in the proxy's variable, as user:password@host");
  }
  // The hub answers alike for a private model and for none, so as not to give away which exist.
  if (!has_answered_ && (status == 401 || status == 403 || code == "RepoNotFound")) {
    fail("there is no such folder, and ", hub, " has no such model or keeps it private", said,
         "check the name, which has the form \"openai-community/gpt2\"; if the model is private, ",
         token_advice);
  }
  fail("the server refused", said, "check HF_ENDPOINT and your proxy; if the file is private, ",
       token_advice);
}

double HubClient::seconds_before_retry(int failures, const NetworkFault& fault) const {
  const double backoff = std::ldexp(options_.seconds_before_retry, failures);
  return std::min(std::max(backoff, fault.seconds_to_wait), kLongestWaitSeconds);
}

}  // namespace weft::detail
