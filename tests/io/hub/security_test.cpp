#include "io/hub/fake_hub.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Field;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

auto all_authorized_by(const std::string& header) {
  return AllOf(Not(IsEmpty()), Each(Field(&Request::authorization, header)));
}

class HubSecurity : public FakeHub {
 protected:
  Server::Handler as_hub() {
    return [this](const Request& request) { return answer(request); };
  }

  void expect_token(const std::string& header) {
    fs::remove_all(cache);
    fetch("config.json");
    EXPECT_THAT(hub.take_requests(), all_authorized_by(header));
  }
};

TEST_F(HubSecurity, TheTokenIsTheOptionOrTheVariableOrTheSavedOne) {
  expect_token("");
  write_file(folder / "home/token", "\xEF\xBB\xBFsaved\r\n");
  expect_token("Bearer saved");
  write_file(folder / "elsewhere", "moved");
  set("HF_TOKEN_PATH", folder / "elsewhere");
  expect_token("Bearer moved");
  set("HF_TOKEN", " variable\n");
  expect_token("Bearer variable");
  set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  expect_token("");
  options.token = "option";
  expect_token("Bearer option");
}

TEST_F(HubSecurity, ATokenCannotAddAHeader) {
  options.token = "secret\r\nX-Other: 1";
  EXPECT_ERROR(fetch("config.json"), "line break");
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubSecurity, TheTokenFollowsARenamedModel) {
  options.token = "secret";
  tamper = [](const Request& request, Reply& reply) {
    if (request.target.starts_with("/model/")) reply = redirect_to("/org" + request.target);
  };
  EXPECT_EQ(contents_of(io::ModelFiles("model", options).path("weights")), weights);
  EXPECT_THAT(hub.take_requests(), AllOf(SizeIs(4), all_authorized_by("Bearer secret")));
  EXPECT_TRUE(fs::exists(cache / "models--model/refs/main"));
}

TEST_F(HubSecurity, TheTokenDoesNotGoToTheStore) {
  options.token = "secret";
  Server store([&](const Request& request) {
    Reply reply = request.target == "/signed" ? redirect_to("/bytes") : serve(weights, request);
    reply.cut_at = 60'000;
    return reply;
  });
  tamper = [&](const Request&, Reply& reply) {
    reply = redirect_to(store.url() + "/signed");
    reply.headers.insert(
        {{"X-Repo-Commit", commit}, {"X-Linked-Etag", "\"linked\""}, {"X-Linked-Size", "100000"}});
  };
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_TRUE(fs::exists(model / "blobs/linked"));
  EXPECT_THAT(hub.take_requests(), all_authorized_by("Bearer secret"));
  EXPECT_THAT(store.take_requests(), AllOf(SizeIs(4), all_authorized_by("")));
}

TEST_F(HubSecurity, TheTokenDoesNotGoToAnotherHostWithTheSamePort) {
  options.token = "secret";
  Server other(as_hub(), Scheme::http, {.host = 2, .port = hub.address().port});
  tamper = [&](const Request& request, Reply& reply) { reply = redirect_to(other.url() + request.target); };
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(hub.take_requests(), all_authorized_by("Bearer secret"));
  EXPECT_THAT(other.take_requests(), AllOf(SizeIs(2), all_authorized_by("")));
}

TEST_F(HubSecurity, ARedirectCannotLeaveTlsOrReadAFile) {
  Server secure([&](const Request& request) { return redirect_to(hub.url() + request.target); },
                Scheme::https);
  write(secure.certificate());
  set("SSL_CERT_FILE", file);
  EXPECT_ERROR(io::ModelFiles("org/model", {.endpoint = secure.url()}).path("weights"), "not encrypted");
  EXPECT_THAT(hub.take_requests(), IsEmpty());

  tamper = [&](const Request&, Reply& reply) { reply = redirect_to("file://" + file.string()); };
  EXPECT_ERROR(fetch("weights"), "not an https:// or http:// address");
}

TEST_F(HubSecurity, OnlyTrustedCertificatesAreAccepted) {
  const Server secure(as_hub(), Scheme::https);
  options.endpoint = secure.url();
  EXPECT_ERROR(fetch("weights"), "certificate", "SSL_CERT_FILE");

  write(secure.certificate());
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    set(name, folder / "missing.pem");
    EXPECT_ERROR(fetch("weights"), name, "missing.pem");
    set(name, file);
    EXPECT_EQ(fetch("weights"), weights) << name;
    set(name, "");
    fs::remove_all(cache);
  }
  // The name is what `openssl x509 -hash` prints for the subject CN=127.0.0.1.
  write_file(folder / "authorities/88d0bdcb.0", secure.certificate());
  set("SSL_CERT_DIR", folder / "authorities");
  EXPECT_EQ(fetch("weights"), weights);
}

TEST_F(HubSecurity, TheProxyVariablesAreObeyed) {
  Server proxy(as_hub());
  for (const char* name : {"http_proxy", "HTTP_PROXY", "ALL_PROXY"}) {
    set(name, proxy.url());
    EXPECT_EQ(fetch("weights"), weights);
    EXPECT_THAT(proxy.take_requests(), SizeIs(2)) << name;
    fs::remove_all(cache);
    set("NO_PROXY", "127.0.0.1");
    EXPECT_EQ(fetch("weights"), weights);
    EXPECT_THAT(hub.take_requests(), SizeIs(2)) << name;
    fs::remove_all(cache);
    set("NO_PROXY", "");
    set(name, "");
  }
}

TEST_F(HubSecurity, AProxyOfTlsDoesNotSeeTheToken) {
  const Server secure(as_hub(), Scheme::https);
  Server proxy([](const Request&) { return Reply{.status = 403}; });
  set("HTTPS_PROXY", proxy.url());
  options.endpoint = secure.url();
  options.token = "secret";
  EXPECT_ERROR(fetch("weights"), "403", "HTTPS_PROXY");
  EXPECT_THAT(proxy.take_requests(), AllOf(Each(Field(&Request::method, "CONNECT")), all_authorized_by("")));
}

TEST_F(HubSecurity, NoNameFromTheUserLeavesTheCache) {
  for (const char* name : {"", "../absent", "org/../absent", "a/b/c", "org--model", "org/", "org/model?x"}) {
    EXPECT_ERROR(io::ModelFiles{name}, "cannot be the name of a model");
  }
  for (const std::string& name :
       {std::string("../x"), std::string("a/../../x"), (folder / "x").string(), std::string("a//b"),
        std::string("."), std::string("a\\b"), std::string("a\0b", 3)}) {
    EXPECT_ERROR(open().find(name), "cannot be a file");
    EXPECT_ERROR(io::ModelFiles(folder).path(name), "cannot be a file");
    EXPECT_ERROR(io::ModelFiles("org/model", {.revision = name}), "cannot be a revision");
  }
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(HubSecurity, NoNameFromTheServerLeavesTheCache) {
  for (const char* header : {"X-Repo-Commit", "ETag", "X-Linked-Etag", "X-Linked-Size"}) {
    for (const std::string& value :
         std::vector<std::string>{"../../../x", folder / "x", "..", "", "-1.incomplete"}) {
      tamper = [&](const Request&, Reply& reply) { reply.headers[header] = value; };
      EXPECT_ERROR(fetch("weights"), "does not seem to be a model hub");
    }
  }
  tamper = [](const Request&, Reply& reply) { reply.headers["X-Repo-Commit"] = "../../../x"; };
  EXPECT_ERROR(open().find("absent"), "does not seem to be a model hub");
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace weft::test
