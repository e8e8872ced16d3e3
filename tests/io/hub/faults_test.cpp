#include <sys/resource.h>

#include <csignal>
#include <utility>

#include "io/hub/fake_hub.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class HubFaults : public FakeHub {
 protected:
  /// Applies `change` to the next `count` replies to GET.
  void spoil(int count, const std::function<void(Reply&)>& change) {
    tamper = [count, change](const Request& request, Reply& reply) mutable {
      if (request.method == "GET" && count-- > 0) change(reply);
    };
  }

  std::vector<std::string> ranges_asked() {
    std::vector<std::string> ranges;
    for (const Request& request : hub.take_requests()) {
      if (request.method == "GET") ranges.push_back(request.range);
    }
    return ranges;
  }
};

TEST_F(HubFaults, ABusyServerIsAskedAgain) {
  int count = 0;
  tamper = [&](const Request&, Reply& reply) {
    if (++count % 3 != 0) reply = {.status = count % 3 == 1 ? 503 : 429, .body = "busy"};
  };
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(hub.take_requests(), SizeIs(6));
}

TEST_F(HubFaults, RetriesComeToAnEnd) {
  options.retries = 2;
  spoil(100, [](Reply& reply) { reply = {.status = 500}; });
  EXPECT_ERROR(fetch("weights"), "HTTP 500", "run again");
  EXPECT_THAT(ranges_asked(), SizeIs(3));

  tamper = [](const Request&, Reply& reply) { reply = {.status = 502}; };
  EXPECT_THROW(fetch("weights"), io::HubUnavailable);
  EXPECT_THAT(hub.take_requests(), SizeIs(3));

  options.retries = -1;
  EXPECT_ERROR(open(), "retries is -1");
}

TEST_F(HubFaults, ABrokenConnectionResumesAsLongAsItGetsFurther) {
  options.retries = 1;
  spoil(100, [&](Reply& reply) {
    expect_no_weights();
    reply.cut_at = 30'000;
  });
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(ranges_asked(), ElementsAre("", "30000-", "60000-", "90000-"));
}

TEST_F(HubFaults, AStalledConnectionResumes) {
  set("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  spoil(1, [](Reply& reply) {
    reply.cut_at = 1;
    reply.stalls = true;
  });
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(ranges_asked(), ElementsAre("", "1-"));
}

TEST_F(HubFaults, TheNextRunResumes) {
  options.retries = 0;
  spoil(1, [](Reply& reply) { reply.cut_at = 1234; });
  EXPECT_THROW(fetch("weights"), io::HubUnavailable);
  expect_no_weights();
  EXPECT_EQ(contents_of(partial), weights.substr(0, 1234));
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(ranges_asked(), ElementsAre("", "1234-"));
}

TEST_F(HubFaults, ARunThatFindsNoRoomKeepsWhatItHas) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{.rlim_cur = 5000, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_ERROR(fetch("weights"), "cannot write", "make room");
  setrlimit(RLIMIT_FSIZE, &usual);
  expect_no_weights();
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_THAT(ranges_asked(), ElementsAre("", "5000-"));
}

TEST_F(HubFaults, ALeftoverThatIsTooLongIsDropped) {
  write_file(partial, std::string(weights.size() + 1, 'x'));
  EXPECT_EQ(fetch("weights"), weights);
}

TEST_F(HubFaults, AServerMayIgnoreOrRefuseOrMistakeTheRange) {
  for (const Reply& first : {serve(weights, {}), Reply{.status = 416}, serve(weights, {.range = "7-"})}) {
    fs::remove_all(model);
    write_file(partial, weights.substr(0, 500));
    spoil(1, [&](Reply& reply) { reply = first; });
    EXPECT_EQ(fetch("weights"), weights) << first.status;
  }
}

TEST_F(HubFaults, ABodyOfTheWrongSizeIsNeverKept) {
  for (const bool has_length : {true, false}) {
    for (const std::string& body : {std::string(), std::string("<html>Sign in</html>"), weights + "x"}) {
      spoil(100, [&](Reply& reply) { reply = {.body = body, .has_length = has_length}; });
      EXPECT_ERROR(fetch("weights"), "for a file of 100000 bytes");
      expect_no_weights();
      EXPECT_EQ(fs::file_size(partial), 0);
    }
  }
}

TEST_F(HubFaults, ABranchMovesOnlyToACommitThatHasAFile) {
  fetch("weights");
  commit = second_commit;
  files["weights"] = "newer";
  make_branch_due_for_check();
  spoil(100, [](Reply& reply) { reply = {.status = 500}; });
  EXPECT_THROW(fetch("weights"), io::HubUnavailable);
  options.offline = true;
  EXPECT_EQ(fetch("weights"), weights);
}

TEST_F(HubFaults, NoNetworkSaysWhatToDo) {
  const Port closed(/*listens=*/false);
  options.endpoint = closed.url();
  EXPECT_THROW(open().find("config.json"), io::HubUnavailable);
  EXPECT_ERROR(fetch("config.json"), "org/model", "not cached", closed.url(), "check your network",
               "name a folder");
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(HubFaults, ACachedModelNeedsNoNetwork) {
  fetch("config.json");
  set("HF_HUB_ETAG_TIMEOUT", "0.1");
  for (const bool listens : {false, true}) {
    const Port dead(listens);
    options.endpoint = dead.url();
    make_branch_due_for_check();
    const io::ModelFiles cached = open();
    EXPECT_EQ(contents_of(cached.path("config.json")), "{}");
    testing::internal::CaptureStderr();
    EXPECT_FALSE(cached.find("weights"));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("using only the cached files"));
    EXPECT_THROW(cached.path("weights"), io::HubUnavailable);
  }
  options.endpoint = hub.url();
  hub.take_requests();
  fetch("config.json");
  EXPECT_THAT(hub.take_requests(), IsEmpty()) << "a failed check counts as a check";
  EXPECT_TRUE(open().find("weights"));
}

TEST_F(HubFaults, AHubThatAsksForTimeIsNotTakenForNone) {
  fetch("config.json");
  tamper = [first = true](const Request&, Reply& reply) mutable {
    if (std::exchange(first, false)) reply = {.status = 429, .headers = {{"Retry-After", "3"}}};
  };
  testing::internal::CaptureStderr();
  EXPECT_TRUE(open().find("weights"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("HTTP 429; trying again in 3 s"));
}

TEST_F(HubFaults, AFaultIsNotTakenForAMissingFileOnceTheHubHasAnswered) {
  const io::ModelFiles remote = open();
  remote.path("config.json");
  tamper = [](const Request&, Reply& reply) { reply = {.status = 503}; };
  EXPECT_THROW(remote.find("weights"), io::HubUnavailable);
}

TEST_F(HubFaults, AnUnknownModelSaysWhatToDo) {
  EXPECT_ERROR(io::ModelFiles("org/modle").find("config.json"), "org/modle", "no such model",
               "check the name", "set HF_TOKEN");
  EXPECT_THAT(hub.take_requests(), SizeIs(1));
  for (const int status : {403, 404}) {
    tamper = [=](const Request&, Reply& reply) { reply = {.status = status}; };
    EXPECT_ERROR(fetch("config.json"), "no such model", "check the name");
  }
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(HubFaults, OtherRefusalsSayWhatToDo) {
  options.revision = "v9";
  EXPECT_ERROR(fetch("config.json"), "no revision \"v9\"");
  tamper = [](const Request&, Reply& reply) {
    reply = {.status = 403,
             .headers = {{"X-Error-Code", "GatedRepo"}, {"X-Error-Message", "Ask\x1b[2J first"}}};
  };
  EXPECT_ERROR(fetch("config.json"), "gated", "accept its terms", "Ask\uFFFD[2J first");
  tamper = [](const Request&, Reply& reply) { reply = {.body = "<html>Sign in</html>"}; };
  EXPECT_ERROR(fetch("config.json"), "does not seem to be a model hub");
  tamper = [](const Request& request, Reply& reply) { reply = redirect_to(request.target); };
  EXPECT_ERROR(fetch("config.json"), "redirected more than 10 times");
  options.endpoint = hub.url().substr(std::string("http://").size());
  EXPECT_ERROR(fetch("config.json"), "not an https:// or http:// address");
}

}  // namespace
}  // namespace weft::test
