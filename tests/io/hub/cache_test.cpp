#include <future>

#include "io/hub/fake_hub.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using HubFolder = FakeHub;
using HubCache = FakeHub;
using RealHub = InTemporaryFolder;

TEST_F(HubFolder, GivesItsFilesWithoutAskingTheHub) {
  write_file(folder / "mine/pooling/config.json", "mine");
  const io::ModelFiles mine(folder / "mine");
  EXPECT_EQ(mine.path("pooling/config.json"), folder / "mine/pooling/config.json");
  EXPECT_FALSE(mine.find("pooling"));
  EXPECT_ERROR(mine.path("vocab.txt"), "has no file", "vocab.txt", mine.name());
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubFolder, NamesWhatIsWrongWithIt) {
  write("");
  EXPECT_ERROR(io::ModelFiles{file}, "is a file");
  EXPECT_ERROR(io::ModelFiles{folder / "mistyped"}, "there is no folder");
  fs::create_symlink("../../blobs/0", folder / "config.json");
  EXPECT_ERROR(io::ModelFiles(folder).find("config.json"), "link to nothing");
}

TEST_F(HubCache, IsLaidOutAsPythonLaysItOut) {
  files["a%20b/empty%3F"] = "";
  const io::ModelFiles remote = open();
  EXPECT_EQ(remote.path("weights"), model / "snapshots" / commit / "weights");
  EXPECT_EQ(fs::read_symlink(remote.path("weights")), "../../blobs/" + etag_of(weights));
  EXPECT_EQ(fs::read_symlink(remote.path("a b/empty?")), "../../../blobs/" + etag_of(""));
  EXPECT_FALSE(remote.find("vocab.txt"));

  EXPECT_EQ(contents_of(model / "blobs" / etag_of(weights)), weights);
  EXPECT_EQ(contents_of(model / "refs/main"), commit);
  EXPECT_TRUE(fs::exists(model / ".no_exist" / commit / "vocab.txt"));
  EXPECT_TRUE(fs::exists(cache / ".locks/models--org--model" / (etag_of(weights) + ".lock")));
  EXPECT_FALSE(fs::exists(partial));
}

TEST_F(HubCache, ReadsWhatPythonWrote) {
  // Python keeps a large file in a store that all models share, and where there are no links, a copy.
  const fs::path snapshot = model / "snapshots" / commit;
  write_file(model / "refs/main", commit);
  write_file(model / ".no_exist" / commit / "vocab.txt", "");
  write_file(snapshot / "config.json", "a copy");
  write_file(cache / "blobs/ab/abcd", weights);
  fs::create_directory(model / "blobs");
  fs::create_symlink("../../blobs/ab/abcd", model / "blobs/etag");
  fs::create_symlink("../../blobs/etag", snapshot / "weights");

  EXPECT_EQ(fetch("config.json"), "a copy");
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_FALSE(open().find("vocab.txt"));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubCache, IsWhereTheVariablesSay) {
  const auto root = [&] {
    return fs::path(open().path("config.json")).parent_path().parent_path().parent_path().parent_path();
  };
  set("HF_HOME", "");
  EXPECT_EQ(root(), folder / ".cache/huggingface/hub");
  set("XDG_CACHE_HOME", folder / "xdg");
  EXPECT_EQ(root(), folder / "xdg/huggingface/hub");
  set("HF_HOME", "~/hf");
  EXPECT_EQ(root(), folder / "hf/hub");
  set("HF_HUB_CACHE", folder / "models");
  EXPECT_EQ(root(), folder / "models");
  options.cache_folder = folder / "chosen";
  EXPECT_EQ(root(), folder / "chosen");
}

TEST_F(HubCache, SparesEveryRequestTheSecondTime) {
  for (const size_t requests : {3, 0}) {
    EXPECT_EQ(fetch("weights"), weights);
    EXPECT_FALSE(open().find("vocab.txt"));
    EXPECT_ERROR(open().path("vocab.txt"), "vocab.txt", "org/model", "no such file");
    EXPECT_THAT(hub.take_requests(), SizeIs(requests));
  }
}

TEST_F(HubCache, KeepsAMirrorsBare404FromPython) {
  fetch("config.json");
  tamper = [](const Request&, Reply& reply) { reply = {.status = 404}; };
  EXPECT_FALSE(open().find("weights"));
  hub.take_requests();
  EXPECT_FALSE(open().find("weights"));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  EXPECT_FALSE(fs::exists(model / ".no_exist"));

  tamper = [](const Request&, Reply&) {};
  EXPECT_EQ(fetch("weights"), weights);
}

TEST_F(HubCache, FollowsABranchOnceItIsDueAndKeepsUnchangedBlobs) {
  fetch("config.json");
  fetch("weights");
  commit = second_commit;
  files["config.json"] = "new";
  EXPECT_EQ(fetch("config.json"), "{}");

  make_branch_due_for_check();
  EXPECT_EQ(fetch("config.json"), "new");
  EXPECT_EQ(contents_of(model / "refs/main"), second_commit);
  hub.take_requests();
  EXPECT_EQ(open().path("weights"), model / "snapshots" / second_commit / "weights");
  EXPECT_THAT(hub.take_requests(), testing::ElementsAre(testing::Field(&Request::method, "HEAD")));
}

TEST_F(HubCache, ChecksAnUnchangedBranchWithOneRequest) {
  fetch("config.json");
  make_branch_due_for_check();
  hub.take_requests();
  fetch("config.json");
  fetch("config.json");
  EXPECT_THAT(hub.take_requests(), SizeIs(1));
}

TEST_F(HubCache, RefreshesWhenTold) {
  fetch("config.json");
  commit = second_commit;
  options.refresh = true;
  EXPECT_THAT(open().path("config.json"), HasSubstr(second_commit));
}

TEST_F(HubCache, TakesAllFilesFromOneCommit) {
  const io::ModelFiles remote = open();
  remote.path("config.json");
  commit = second_commit;
  EXPECT_THAT(remote.path("weights"), HasSubstr(first_commit));
}

TEST_F(HubCache, TakesCommitsAndBranchesWithSlashes) {
  options.revision = first_commit;
  EXPECT_EQ(fetch("config.json"), "{}");
  EXPECT_FALSE(fs::exists(model / "refs"));
  options.revision = "refs/pr/1";
  EXPECT_EQ(fetch("config.json"), "{}");
  EXPECT_EQ(contents_of(model / "refs/refs/pr/1"), commit);
}

TEST_F(HubCache, MendsADamagedRefAndADeletedBlob) {
  fetch("weights");
  write_file(model / "refs/main", "../..");
  fs::remove(model / "blobs" / etag_of(weights));
  EXPECT_EQ(fetch("weights"), weights);
  EXPECT_EQ(contents_of(model / "refs/main"), commit);
}

TEST_F(HubCache, ServesAloneWhenOffline) {
  fetch("config.json");
  make_branch_due_for_check();
  hub.take_requests();
  set("HF_HUB_OFFLINE", "True");
  EXPECT_EQ(fetch("config.json"), "{}");
  EXPECT_FALSE(open().find("weights"));
  EXPECT_THROW(fetch("weights"), io::HubUnavailable);
  EXPECT_ERROR(io::ModelFiles("org/other").find("config.json"), "not in the cache", "HF_HUB_OFFLINE");
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubCache, DownloadsOnceForManyWhoAskTogether) {
  std::vector<std::future<std::string>> results(6);
  for (auto& result : results) result = std::async(std::launch::async, [&] { return fetch("weights"); });
  for (auto& result : results) EXPECT_EQ(result.get(), weights);
  EXPECT_EQ(std::ranges::count(hub.take_requests(), "GET", &Request::method), 1);
}

TEST_F(HubCache, ShowsProgressForLargeFilesUnlessTurnedOff) {
  const auto shown_for = [&](const std::string& name, size_t size) {
    files[name].resize(size);
    testing::internal::CaptureStderr();
    open().path(name);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(shown_for("large", 2'500'000), HasSubstr("downloading large (MB): 3/3 (100%)"));
  EXPECT_EQ(shown_for("small", 1000), "");
  set("HF_HUB_DISABLE_PROGRESS_BARS", "1");
  EXPECT_EQ(shown_for("quiet", 2'600'000), "");
}

TEST_F(HubCache, SaysWhenItCannotBeWritten) {
  write("");
  options.cache_folder = file;
  EXPECT_ERROR(fetch("config.json"), "cannot write", "HF_HOME");
}

TEST_F(RealHub, KnowsAModelByItsOldName) {
  try {
    const io::ModelFiles gpt2("gpt2", {.cache_folder = folder, .retries = 1});
    EXPECT_THAT(contents_of(gpt2.path("config.json")), HasSubstr("GPT2LMHeadModel"));
    EXPECT_FALSE(gpt2.find("vocab.txt"));
    const io::ModelFiles bert("bert-base-uncased", {.cache_folder = folder, .retries = 1});
    EXPECT_THAT(contents_of(bert.path("config.json")), HasSubstr("BertForMaskedLM"));
  } catch (const io::HubUnavailable& error) {
    GTEST_SKIP() << error.what();
  }
}

}  // namespace
}  // namespace weft::test
