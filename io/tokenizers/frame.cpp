#include <weft/core/error.h>
#include <weft/io/tokenizers/frame.h>

#include <algorithm>
#include <array>
#include <span>

namespace weft::detail::tokenizers {
namespace {

using Lengths = std::array<int64_t, 2>;

/// Shortens two texts to `room` ids in all.
void shorten(Lengths& lengths, int64_t room, io::Truncation truncation) {
  const int64_t excess = lengths[0] + lengths[1] - room;
  if (excess <= 0) return;
  if (truncation == io::Truncation::longest_first) {
    // An odd id goes to the text that was longer, or else to the second.
    const int shorter = lengths[0] > lengths[1] ? 1 : 0;
    lengths[shorter] = std::min(lengths[shorter], room / 2);
    lengths[1 - shorter] = room - lengths[shorter];
    return;
  }
  const bool first = truncation == io::Truncation::only_first;
  int64_t& length = lengths[first ? 0 : 1];
  if (length <= excess) {
    fail("Tokenizer: cutting ", excess, " tokens would leave nothing of the ", first ? "first" : "second",
         " text, which has ", length, "; raise max_length, or use Truncation::longest_first");
  }
  length -= excess;
}

}  // namespace

io::Encoding fill_frame(const Frame& frame, const std::vector<std::vector<int32_t>>& texts,
                        const io::EncodeOptions& options, io::Side default_side) {
  Lengths lengths{};
  for (size_t i = 0; i < texts.size(); ++i) lengths.at(i) = std::ssize(texts[i]);
  const int64_t specials = options.add_special_tokens ? std::ssize(frame) - std::ssize(texts) : 0;
  if (options.max_length) {
    if (*options.max_length < specials) {
      fail("Tokenizer: max_length is ", *options.max_length, ", but the special tokens alone take ", specials,
           "; raise it");
    }
    shorten(lengths, *options.max_length - specials, options.truncation);
  }
  const bool cut_left = options.truncation_side.value_or(default_side) == io::Side::left;

  io::Encoding encoding;
  encoding.ids.reserve(lengths[0] + lengths[1] + specials);
  encoding.type_ids.reserve(encoding.ids.capacity());
  for (const FramePiece& piece : frame) {
    if (piece.text) {
      const std::span text = texts[*piece.text];
      const std::span kept = cut_left ? text.last(lengths[*piece.text]) : text.first(lengths[*piece.text]);
      encoding.ids.insert(encoding.ids.end(), kept.begin(), kept.end());
    } else if (options.add_special_tokens) {
      encoding.ids.push_back(piece.special_id);
    }
    encoding.type_ids.resize(encoding.ids.size(), piece.type_id);
  }
  return encoding;
}

}  // namespace weft::detail::tokenizers
