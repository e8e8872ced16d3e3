// An input is a file. What loads is no larger than widening explains, and survives a round trip.
#include <weft/io/safetensors.h>

#include "support.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return weft::fuzz::mutate_safetensors({data, max_size}, size, seed);
}

void weft::fuzz::test_one(std::string_view input) {
  const auto file = write_file("model.safetensors", input);
  State loaded;
  if (!accepts([&] { loaded = io::load_safetensors(file); })) return;

  const io::Metadata metadata = io::load_safetensors_metadata(file);
  io::save_safetensors(file, loaded, metadata);
  const State again = io::load_safetensors(file);
  require(again.size() == loaded.size() && io::load_safetensors_metadata(file) == metadata,
          "the names and the metadata survive a round trip");
  int64_t bytes = 0;
  for (const auto& [name, value] : loaded) {
    require(are_equal(again.at(name), value), "a tensor survives a round trip");
    bytes += value.bytes();
  }
  require(bytes <= 4 * std::ssize(input), "the tensors take at most four times the file");
}
