// An input is a file. It is also read gzipped, which takes it past gzip's checksum and must give the same.
#include <weft/io/idx.h>

#include <zlib.h>

#include "support.h"

void weft::fuzz::test_one(std::string_view input) {
  Tensor plain;
  const bool is_loaded = accepts([&] { plain = io::load_idx(write_file("images.idx", input)); });
  if (input.starts_with("\x1f\x8b")) return;

  const auto file = scratch() / "images.idx.gz";
  gzFile writer = gzopen(file.c_str(), "wb1");
  gzwrite(writer, input.data(), input.size());
  require(gzclose(writer) == Z_OK, "files can be written");
  Tensor inflated;
  require(accepts([&] { inflated = io::load_idx(file); }) == is_loaded,
          "gzip makes no difference to what loads");
  if (is_loaded) require(are_equal(plain, inflated), "gzip makes no difference to the tensor");
}
