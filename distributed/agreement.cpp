#include <weft/core/communicator.h>
#include <weft/core/hash.h>
#include <weft/distributed/agreement.h>

#include <algorithm>
#include <ranges>

namespace weft::detail {
namespace {

/// Each rank's `own`, one after another. All have the same length.
template <class T>
std::vector<T> gather(const std::vector<T>& own, const distributed::Group& group) {
  if (group.size() == 1) return own;
  std::vector<T> all(own.size() * group.size());
  const TensorType type{{std::ssize(own)}, dtype_of<T>};
  communicator().run({Op::all_gather, {group.rank(), group.size()}, type}, own.data(), all.data());
  return all;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto line : std::views::split(text, '\0')) lines.emplace_back(line.begin(), line.end());
  return lines;
}

}  // namespace

std::vector<std::string> all_gather_text(std::string_view text, const distributed::Group& group) {
  const std::vector<int64_t> lengths = gather<int64_t>({std::ssize(text)}, group);
  std::vector<uint8_t> padded(text.begin(), text.end());
  padded.resize(std::ranges::max(lengths));
  const std::vector<uint8_t> all = gather(padded, group);
  std::vector<std::string> texts;
  for (auto start = all.begin(); const int64_t length : lengths) {
    texts.emplace_back(start, start + length);
    start += std::ssize(padded);
  }
  return texts;
}

void require_same_on_all_ranks(std::string_view who, std::string_view what,
                               const std::vector<std::string>& lines, std::string_view advice,
                               const distributed::Group& group) {
  const std::string text = join(lines, std::string(1, '\0'));
  Hasher hasher;
  hasher.add_all(text);
  const std::vector<int64_t> hashes = gather<int64_t>({static_cast<int64_t>(hasher.value())}, group);
  const auto other =
      std::ranges::find_if(hashes, [&](int64_t hash) { return hash != hashes[0]; }) - hashes.begin();
  if (other == group.size()) return;

  const std::vector<std::string> texts = all_gather_text(text, group);
  const std::vector<std::string> ours = lines_of(texts[0]);
  const std::vector<std::string> theirs = lines_of(texts[other]);
  const auto [our_line, their_line] = std::ranges::mismatch(ours, theirs);
  fail(who, ": the ranks' ", what, " differ: rank 0 has ", our_line != ours.end() ? *our_line : "nothing",
       " where rank ", other, " has ", their_line != theirs.end() ? *their_line : "nothing", "; ", advice);
}

void require_rank(std::string_view who, int root, const distributed::Group& group) {
  if (root < 0 || root >= group.size())
    fail(who, ": the root is ", root, ", but the group's ranks are 0 to ", group.size() - 1);
}

}  // namespace weft::detail
