#include "io/hub/fake_hub.h"

#include <unistd.h>

#include <cstring>
#include <random>

namespace weft::test {

using detail::concat;

std::string etag_of(const std::string& contents) {
  return std::to_string(std::hash<std::string>()(contents));
}

void write_file(const fs::path& path, std::string_view contents) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

Reply serve(const std::string& contents, const Request& request) {
  if (request.range.empty()) return {.body = contents};
  const size_t start = std::stoul(request.range);
  return {
      .status = 206,
      .headers = {{"Content-Range", concat("bytes ", start, '-', contents.size() - 1, '/', contents.size())}},
      .body = contents.substr(start)};
}

Reply redirect_to(const std::string& location) {
  return {.status = 302, .headers = {{"Location", location}}, .body = "Found. Redirecting"};
}

FakeHub::FakeHub() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  }
  for (const std::string& name : names) {
    for (const char* part : {"HF_", "HUGGING", "TRANSFORMERS", "_proxy", "_PROXY", "SSL_CERT", "CA_BUNDLE",
                             "XDG_", "REQUEST_METHOD"}) {
      if (name.find(part) != std::string::npos) set(name, "");
    }
  }
  set("HOME", folder);
  set("HF_HOME", folder / "home");
  set("HF_ENDPOINT", hub.url() + "/");
}

FakeHub::~FakeHub() {
  for (const auto& [name, value] : saved_variables_) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }
}

void FakeHub::set(const std::string& name, const std::string& value) {
  const char* old = std::getenv(name.c_str());
  saved_variables_.try_emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
  value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
}

Reply FakeHub::answer(const Request& request) const {
  const std::string prefix = "/org/model/resolve/";
  const size_t found = request.target.find(prefix);
  if (found == std::string::npos) return {.status = 401, .headers = {{"X-Error-Code", "RepoNotFound"}}};
  const std::string rest = request.target.substr(found + prefix.size());
  const std::string revision = rest.substr(0, rest.find('/'));
  if (revision != "main" && revision != "refs%2Fpr%2F1" && revision != first_commit && revision != commit) {
    return {.status = 404, .headers = {{"X-Error-Code", "RevisionNotFound"}}};
  }
  Reply reply{.status = 404, .headers = {{"X-Error-Code", "EntryNotFound"}}};
  if (const auto entry = files.find(rest.substr(revision.size() + 1)); entry != files.end()) {
    reply = serve(entry->second, request);
    reply.headers["ETag"] = concat("W/\"", etag_of(entry->second), '"');
  }
  reply.headers["X-Repo-Commit"] = revision == first_commit ? first_commit : commit;
  return reply;
}

void FakeHub::make_branch_due_for_check() const {
  fs::last_write_time(model / "refs/main", fs::file_time_type::clock::now() - std::chrono::hours(1));
}

void FakeHub::expect_no_weights() const {
  EXPECT_FALSE(fs::exists(fs::symlink_status(model / "snapshots" / commit / "weights")));
  EXPECT_FALSE(fs::exists(model / "blobs" / etag_of(weights)));
}

std::string FakeHub::make_weights() {
  std::minstd_rand random(0);
  std::string bytes(100'000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace weft::test
