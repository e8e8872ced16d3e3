#include <weft/io/file.h>
#include <weft/io/hub/environment.h>
#include <weft/io/naming_file.h>

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <set>

namespace weft::detail {
namespace {

std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = variable(name); !value.empty()) return value;
  }
  return {};
}

bool is_on(const std::string& value) {
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

std::string home_folder() {
  if (std::string home = variable("HOME"); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  getpwuid_r(getuid(), &entry, storage.data(), storage.size(), &found);
  return found != nullptr ? found->pw_dir : ".";
}

/// A tilde that no shell saw, as from a Dockerfile.
std::string with_home(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? home_folder() + path.substr(1) : path;
}

std::string hugging_face_home() {
  if (const std::string home = variable("HF_HOME"); !home.empty()) return with_home(home);
  const std::string caches = variable("XDG_CACHE_HOME");
  return with_home(caches.empty() ? "~/.cache" : caches) + "/huggingface";
}

std::string read_small_file(std::string_view complaint, const std::string& path) {
  return naming_file(complaint, path, [&] {
    const InputFile file(path);
    if (file.size() > (16 << 20)) fail("it is far too large, at ", file.size(), " bytes");
    return file.read_text(0, file.size());
  });
}

std::string saved_token() {
  std::string path = with_home(variable("HF_TOKEN_PATH"));
  if (path.empty()) path = hugging_face_home() + "/token";
  // In a shared HF_HOME the token may be another user's.
  if (access(path.c_str(), R_OK) != 0) return {};
  return read_small_file("cannot read the token in", path);
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpace) + 1));
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

io::HubOptions with_environment(io::HubOptions options) {
  if (options.cache_folder.empty())
    options.cache_folder = first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (options.cache_folder.empty()) options.cache_folder = hugging_face_home() + "/hub";
  options.cache_folder = with_home(options.cache_folder);

  if (options.endpoint.empty()) options.endpoint = variable("HF_ENDPOINT");
  if (options.endpoint.empty()) options.endpoint = "https://huggingface.co";
  while (options.endpoint.ends_with('/')) options.endpoint.pop_back();

  if (options.revision.empty()) options.revision = io::HubOptions().revision;
  if (is_on(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}))) options.offline = true;
  if (is_on(variable("HF_HUB_DISABLE_PROGRESS_BARS"))) options.show_progress = false;
  return options;
}

std::string find_token(const io::HubOptions& options) {
  std::string token = trimmed(options.token);
  if (token.empty() && !is_on(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
    token = trimmed(first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
    if (token.empty()) token = trimmed(saved_token());
  }
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail(
        "the token has a space, a line break or a byte that is not ASCII in it; set HF_TOKEN to the token "
        "alone");
  }
  return token;
}

double timeout_seconds(const char* name) {
  constexpr double kUsual = 10;
  constexpr double kLongest = 24 * 3600;
  const std::string text = variable(name);
  double seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return seconds > 0 ? std::min(seconds, kLongest) : kUsual;
}

Authorities find_authorities() {
  // Tools disagree on which variable comes first, so all of them count.
  Authorities authorities;
  std::set<std::string> seen;
  for (const std::string_view name :
       {"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const std::string path = variable(std::string(name).c_str());
    if (path.empty() || !seen.insert(path).second) continue;
    if (std::error_code error; name == "SSL_CERT_DIR" || std::filesystem::is_directory(path, error)) {
      authorities.folders += authorities.folders.empty() ? path : ':' + path;
    } else {
      authorities.certificates += read_small_file(concat("cannot read ", name), path) + '\n';
    }
  }
  return authorities;
}

}  // namespace weft::detail
