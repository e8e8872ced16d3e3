#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub/environment.h>
#include <weft/io/hub/names.h>
#include <weft/io/hub/notify.h>
#include <weft/io/hub/remote_model.h>

#include <utility>

namespace weft::detail {
namespace {

constexpr Patience kToCheckBranch{.seconds_in_all = 0.5, .retries_of_silence = 0};
/// Only the connection is hurried. Were a slow hub taken for none, a tokenizer would lose its settings.
constexpr Patience kForOptionalFile{.seconds_to_connect = 3, .retries_of_silence = 0};

const char* advice_on(const NetworkFault& fault) {
  if (fault.kind == NetworkFault::Kind::untrusted) {
    return "if your network inspects TLS, set SSL_CERT_FILE to a file with its authority's certificate";
  }
  return "check your network, HTTPS_PROXY and HF_ENDPOINT and run again, which resumes any download, "
         "or name a folder that holds the model's files";
}

}  // namespace

RemoteModel::RemoteModel(std::string name, const io::HubOptions& options)
    : name_(std::move(name)), options_(with_environment(options)), cache_(options_.cache_folder, name_) {
  if (!is_inner_path(options_.revision)) {
    fail("hub: \"", printable(options_.revision),
         "\" cannot be a revision; name a branch, a tag or a commit");
  }
  if (options_.retries < 0 || !(options_.seconds_before_retry >= 0)) {
    fail("hub: retries is ", options_.retries, " and seconds_before_retry is ", options_.seconds_before_retry,
         "; both must be 0 or more");
  }
}

std::optional<std::string> RemoteModel::locate(std::string_view file, bool required) {
  const std::scoped_lock lock(mutex_);
  const std::string complaint = concat("hub: cannot get ", file, " of \"", name_, "\": ");
  try {
    if (!std::exchange(started_, true)) start_from_cache(file);
    std::optional<std::string> path = commit_.empty() ? std::nullopt : cache_.find(commit_, file);
    if (!path) path = fetch(file, required);
    if (path && std::exchange(ref_is_behind_, false)) cache_.set_commit_of(options_.revision, commit_);
    return path;
  } catch (const NetworkFault& fault) {
    throw io::HubUnavailable(concat(complaint, "it is not cached, and the download failed (", fault.what(),
                                    "); ", advice_on(fault)));
  } catch (const io::HubUnavailable& error) {
    throw io::HubUnavailable(complaint + error.what());
  } catch (const Error& error) {
    fail(complaint, error.what());
  }
}

void RemoteModel::start_from_cache(std::string_view file) {
  const std::string& revision = options_.revision;
  if (is_commit_hash(revision)) {
    commit_ = revision;
    return;
  }
  if (options_.refresh && !options_.offline) return;
  commit_ = cache_.commit_of(revision).value_or("");
  if (commit_.empty() || options_.offline || !cache_.is_due_for_check(revision)) return;

  // A mirror names the commit only for a file that is there.
  const std::string_view witness = cache_.find(commit_, file) ? file : "config.json";
  std::string newest;
  try {
    newest = client().ask(revision, witness, kToCheckBranch).commit;
  } catch (const Error&) {
    newest = commit_;
  }
  ref_is_behind_ = !newest.empty() && newest != commit_;
  if (ref_is_behind_) {
    commit_ = newest;
  } else {
    // After a failure too, so that a network that swallows requests does not delay every start.
    cache_.set_commit_of(revision, commit_);
  }
}

std::optional<std::string> RemoteModel::fetch(std::string_view file, bool required) {
  if (!commit_.empty() && cache_.is_absent(commit_, file)) return missing(required);
  const bool can_do_without = !required && !commit_.empty() && cache_.commit_of(commit_);
  if (can_do_without && (options_.offline || (!options_.refresh && cache_.is_unserved(commit_, file)))) {
    return std::nullopt;
  }
  if (options_.offline) {
    throw io::HubUnavailable(
        concat("it is not in the cache, \"", options_.cache_folder,
               "\", and downloads are switched off; run once without HF_HUB_OFFLINE or the "
               "offline option, or name a folder that holds the model's files"));
  }

  const bool may_be_offline = !client_ || !client_->has_answered();
  const std::optional<HubAnswer> answer =
      can_do_without && may_be_offline ? ask_if_reachable(file)
                                       : client().ask(commit_.empty() ? options_.revision : commit_, file);
  if (!answer) return std::nullopt;
  if (commit_.empty()) {
    commit_ = answer->commit;
    ref_is_behind_ = !commit_.empty();
  }
  if (answer->file) {
    return cache_.add(file, *answer->file,
                      [&](PartialFile& partial) { client().download(file, *answer->file, partial); });
  }
  if (!answer->commit.empty()) {
    cache_.set_absent(commit_, file);
  } else if (can_do_without) {
    cache_.set_unserved(commit_, file);
  }
  return missing(required);
}

std::optional<HubAnswer> RemoteModel::ask_if_reachable(std::string_view file) {
  if (out_of_reach_) return std::nullopt;
  try {
    return client().ask(commit_, file, kForOptionalFile);
  } catch (const Error& error) {
    out_of_reach_ = true;
    notify("using only the cached files of \"", name_, "\", since asking for ", file,
           " failed: ", error.what());
    return std::nullopt;
  }
}

std::nullopt_t RemoteModel::missing(bool required) const {
  if (!required) return std::nullopt;
  if (commit_.empty() || (!cache_.commit_of(commit_) && commit_ == options_.revision)) {
    fail("there is no such folder, and the hub has no such model, no revision \"", options_.revision,
         "\" of it, or no such file; check the name, which has the form \"openai-community/gpt2\"");
  }
  fail("the model has no such file at revision \"", options_.revision, "\"; choose a model that has one");
}

HubClient& RemoteModel::client() {
  if (!client_) client_.emplace(name_, options_);
  return *client_;
}

}  // namespace weft::detail
