#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub/environment.h>

#include <pwd.h>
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
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return {};
}

bool is_on(std::string_view value) {
  const std::string word = lower_case(value);
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

std::string home_folder() {
  if (std::string home = environment_variable("HOME"); !home.empty()) return home;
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
  if (const std::string home = environment_variable("HF_HOME"); !home.empty()) return with_home(home);
  const std::string caches = environment_variable("XDG_CACHE_HOME");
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
  std::string path = with_home(environment_variable("HF_TOKEN_PATH"));
  if (path.empty()) path = hugging_face_home() + "/token";
  // In a shared HF_HOME the token may be another user's.
  if (access(path.c_str(), R_OK) != 0) return {};
  return read_small_file("cannot read the token in", path);
}

/// A token comes with whatever an editor or a shell left around it.
std::string bare_token(std::string_view saved) {
  std::string text = normalize_text(saved);
  std::ranges::replace(text, '\n', ' ');
  return std::string(trimmed(text));
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

io::HubOptions with_environment(io::HubOptions options) {
  std::string& cache = options.cache_folder;
  if (cache.empty()) cache = first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (cache.empty()) cache = hugging_face_home() + "/hub";
  cache = with_home(cache);

  if (options.endpoint.empty()) options.endpoint = environment_variable("HF_ENDPOINT");
  if (options.endpoint.empty()) options.endpoint = "https://huggingface.co";
  while (options.endpoint.ends_with('/')) options.endpoint.pop_back();

  if (options.revision.empty()) options.revision = io::HubOptions().revision;
  if (is_on(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}))) options.offline = true;
  if (is_on(environment_variable("HF_HUB_DISABLE_PROGRESS_BARS"))) options.show_progress = false;
  return options;
}

std::string find_token(const io::HubOptions& options) {
  std::string token = bare_token(options.token);
  if (token.empty() && !is_on(environment_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
    token = bare_token(first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
    if (token.empty()) token = bare_token(saved_token());
  }
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail("the token holds a space, a line break or a byte that is not ASCII; ",
         "set HF_TOKEN to the token alone");
  }
  return token;
}

double timeout_seconds(const char* name) {
  constexpr double kUsual = 10;
  constexpr double kLongest = 24 * 3600;
  const std::string text = environment_variable(name);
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
    const std::string path = environment_variable(std::string(name).c_str());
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
