// An input is a tokenizer's files, joined as `split_files` expects, and a file named "text". A tokenizer that
// loads encodes and decodes the text, and must give the same ids after it has been saved and loaded.
#include <weft/io/tokenizer.h>

#include <set>

#include "support.h"

void weft::fuzz::test_one(std::string_view input) {
  static const std::set<std::string> known{
      "added_tokens.json", "config.json",           "merges.txt", "special_tokens_map.json",
      "tokenizer.json",    "tokenizer_config.json", "vocab.json", "vocab.txt"};
  auto files = split_files(input);
  for (const auto& [name, contents] : files) {
    if (known.contains(name)) write_file(name, contents);
  }
  // The folder exists, so the hub is not asked.
  std::optional<io::Tokenizer> tokenizer;
  if (!accepts([&] { tokenizer = io::Tokenizer::from_pretrained(scratch()); })) return;

  const std::string_view text = files["text"];
  io::Encoding encoding;
  if (!accepts([&] { encoding = tokenizer->encode(text); })) return;
  accepts([&] { tokenizer->decode(encoding.ids, {.skip_special_tokens = text.size() % 2 == 0}); });
  accepts([&] {
    constexpr int64_t kLength = 16;
    const io::Encoding pair = tokenizer->encode_pair(text, "x y", {.max_length = kLength});
    require(std::ssize(pair.ids) <= kLength, "a pair is cut to max_length");
    tokenizer->pad(std::vector{encoding, pair});
  });

  tokenizer->save_pretrained(scratch() / "saved");
  require(io::Tokenizer::from_pretrained(scratch() / "saved").encode(text) == encoding,
          "the ids survive a round trip");
}
