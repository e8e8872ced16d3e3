#pragma once

#include <weft/io/hub.h>

#include <optional>

#include "io/files.h"
#include "io/hub/server.h"
#include "support/matchers.h"

namespace weft::test {

namespace fs = std::filesystem;

inline const std::string first_commit(40, 'a');
inline const std::string second_commit(40, 'b');

std::string etag_of(const std::string& contents);
void write_file(const fs::path& path, std::string_view contents);
/// `contents`, or the range of it that was asked for.
Reply serve(const std::string& contents, const Request& request);
Reply redirect_to(const std::string& location);

/// A hub on loopback with one model, "org/model". No variable of the test's own environment reaches the
/// client.
class FakeHub : public InTemporaryFolder {
 protected:
  FakeHub();
  ~FakeHub() override;

  /// Until the test ends. An empty value removes the variable.
  void set(const std::string& name, const std::string& value);

  Reply answer(const Request& request) const;
  io::ModelFiles open() const { return io::ModelFiles("org/model", options); }
  std::string fetch(std::string_view name) const { return contents_of(open().path(name)); }
  void make_branch_due_for_check() const;

  /// The weights are neither in the snapshot nor among the blobs.
  void expect_no_weights() const;

  const std::string weights = make_weights();
  std::map<std::string, std::string> files = {{"config.json", "{}"}, {"weights", weights}};
  std::string commit = first_commit;
  /// Changes each reply before it is sent.
  std::function<void(const Request&, Reply&)> tamper = [](const Request&, Reply&) {};
  Server hub{[this](const Request& request) {
    Reply reply = answer(request);
    tamper(request, reply);
    return reply;
  }};

  io::HubOptions options{.seconds_before_retry = 0};
  const fs::path cache = folder / "home/hub";
  const fs::path model = cache / "models--org--model";
  const fs::path partial = model / "blobs" / (etag_of(weights) + ".incomplete");

 private:
  static std::string make_weights();

  std::map<std::string, std::optional<std::string>> saved_variables_;
};

}  // namespace weft::test
