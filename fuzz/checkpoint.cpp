// An input is a file. It is loaded into a tree that has the tensors that it lists, and must either fill the
// tree with what load_safetensors finds, or change nothing.
#include <weft/core/ops/creation.h>
#include <weft/io/checkpoint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "support.h"

/// Mends the checksum after most mutations, or nothing behind it would be reached.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  size = weft::fuzz::mutate_safetensors({data, max_size}, size, seed);
  XXH64_canonical_t checksum;
  if (size >= sizeof checksum && seed % 61 != 0) {
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(data, size - sizeof checksum));
    std::memcpy(data + size - sizeof checksum, &checksum, sizeof checksum);
  }
  return size;
}

void weft::fuzz::test_one(std::string_view input) {
  const auto file = write_file("step.safetensors", input);
  State stored;
  accepts([&] { stored = io::load_safetensors(file); });

  State before;
  for (const auto& [name, value] : stored) {
    if (name == "__checksum__" || name.starts_with("__rank_")) continue;
    before.set(name, from_bytes(value.shape(), value.dtype(),
                                [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{1}); }));
  }
  State tree = before;
  const bool is_loaded = accepts([&] { io::load_checkpoint(file, tree); });
  for (const auto& [name, value] : tree) {
    require(are_equal(value, (is_loaded ? stored : before).at(name)), "it loads all of the file, or nothing");
  }

  // A part of its own, which fits some files and not others.
  std::map<std::string, Tensor> model{{"weight", zeros({2})}, {"bias", zeros({2})}};
  accepts([&] { io::load_checkpoint(file, {{"model", model}}); });
}
