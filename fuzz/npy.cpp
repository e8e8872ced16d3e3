// An input is a file. What loads is no larger than widening explains, and survives a round trip.
#include <weft/io/npy.h>

#include "support.h"

void weft::fuzz::test_one(std::string_view input) {
  const auto file = write_file("array.npy", input);
  Tensor loaded;
  if (!accepts([&] { loaded = io::load_npy(file); })) return;

  require(loaded.bytes() <= 4 * std::ssize(input), "the tensor takes at most four times the file");
  io::save_npy(file, loaded);
  require(are_equal(io::load_npy(file), loaded), "it survives a round trip");
}
