#include <weft/core/ops.h>
#include <weft/io/idx.h>
#include <weft/io/npy.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using namespace std::string_literals;

/// What fixtures/make_fixtures.py stores.
Tensor ramp(DType dtype, int64_t start) { return reshape(arange(start, start + 24, 1, dtype), {2, 3, 4}); }

class Npy : public InTemporaryFolder {
 protected:
  Tensor load(std::string_view bytes) const {
    write(bytes);
    return io::load_npy(file);
  }
  Tensor load(const std::string& header, const std::string& data) const {
    return load("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data);
  }
  Tensor load_array(const std::string& descr, const std::string& shape, const std::string& data = "") const {
    return load("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", data);
  }
};

TEST_F(Npy, ReadsWhatNumPyWrote) {
  const std::vector<std::tuple<std::string, DType, int64_t>> files{
      {"u1", DType::u8, 0},          {"i1", DType::i32, -12},      {"f2", DType::f16, -12},
      {"f4", DType::f32, -12},       {"i8", DType::i64, -12},      {"big_i2", DType::i32, -12},
      {"big_u2", DType::i32, 0},     {"big_u4", DType::u32, 0},    {"big_u8", DType::i64, 0},
      {"big_f8", DType::f64, -12},   {"fortran", DType::i32, -12}, {"version_2", DType::f32, -12},
      {"version_3", DType::f32, -12}};
  for (const auto& [name, dtype, start] : files) {
    EXPECT_THAT(io::load_npy(fixture("arrays/" + name + ".npy")), IsExactly(ramp(dtype, start))) << name;
  }
}

TEST_F(Npy, RefusesWhatIsPastTheLimits) {
  EXPECT_ERROR(load("\x93NUMPY\2\0\1\0\1\0"s), "65537 bytes", "limit is 65536");

  // A sparse file, which takes no room on the disk.
  constexpr int64_t kBytes = int64_t{1} << 43;
  EXPECT_ERROR(load_array("'u1'", detail::concat('(', kBytes, ",)")), "truncated");
  std::filesystem::resize_file(file, std::filesystem::file_size(file) + kBytes);
  EXPECT_ERROR(io::load_npy(file), "8796093022208 bytes of memory");
}

TEST_F(Npy, ReadsOtherWritersHeaders) {
  EXPECT_THAT(load(R"({"shape":(2L,1L),"fortran_order":True,"descr":"b1"})", "\0\7"s),
              IsTensor(DType::bool_, {2, 1}, {0, 1}));
}

TEST_F(Npy, WritesTheBytesThatNumPyDoes) {
  for (const char* name : {"arrays/u1.npy", "arrays/f2.npy", "arrays/f4.npy", "arrays/i8.npy"}) {
    io::save_npy(file, io::load_npy(fixture(name)));
    EXPECT_EQ(contents_of(file), contents_of(fixture(name))) << name;
  }
}

TEST_F(Npy, KeepsScalarsVectorsAndEmptyArrays) {
  for (const Tensor& x : {full({}, 2.5), zeros({2, 0}, DType::u32), tensor<bool>({true, false})}) {
    io::save_npy(file, x);
    EXPECT_THAT(io::load_npy(file), IsExactly(x));
  }
  EXPECT_THAT(contents_of(file), testing::HasSubstr("'shape': (2,)"));
  EXPECT_ERROR(io::save_npy(file, ones({1}, DType::bf16)), file.native(), "cast the tensor to f32");
}

TEST_F(Npy, NamesWhatItCannotRead) {
  EXPECT_ERROR(load_array("'|O'", "(1,)"), file.native(), "pickled");
  EXPECT_ERROR(load_array("'<c8'", "(1,)"), "'<c8'");
  EXPECT_ERROR(load_array("[('a', '<f4')]", "(1,)"), "named fields");
  EXPECT_ERROR(load_array("'<u8'", "(1,)", std::string(8, '\xff')), "too large for i64");
  EXPECT_ERROR(load_array("'|u1'", "(1,1,1,1,1,1,1,1,1)"), "8 axes");
  EXPECT_ERROR(load_array("'|u1'", "(-1,)"), "header is damaged");
  EXPECT_ERROR(load_array("'|u1'", "(1,)", "ab"), "more data follows");
  EXPECT_ERROR(load_array("'<f4'", "(1000000, 1000000)"), "truncated", "4000000000000 bytes");
  EXPECT_ERROR(load_array("'<f4'", "(4294967296, 4294967296)"), "damaged", "2^56");
  EXPECT_ERROR(load("{'descr': '<f4'}", ""), "header is damaged");
  EXPECT_ERROR(load("PK\3\4"), ".npz");
}

TEST_F(Npy, EveryTruncationIsAnError) {
  const std::string whole = contents_of(fixture("arrays/version_2.npy"));
  for (size_t size = 0; size < whole.size(); ++size) EXPECT_ERROR(load(whole.substr(0, size)), file.native());
}

class Idx : public InTemporaryFolder {
 protected:
  Tensor load(std::string_view bytes) const {
    write(bytes);
    return io::load_idx(file);
  }

  const std::string gzipped = contents_of(fixture("arrays/f4.idx.gz"));
};

TEST_F(Idx, ReadsBigEndianElementsGzippedOrNot) {
  EXPECT_THAT(load("\0\0\x08\2\0\0\0\1\0\0\0\2\7\xff"s), IsTensor(DType::u8, {1, 2}, {7, 255}));
  EXPECT_THAT(load("\0\0\x09\1\0\0\0\1\xfe"s), IsTensor(DType::i32, {1}, {-2}));
  EXPECT_THAT(load("\0\0\x0b\1\0\0\0\2\1\2\xff\xfe"s), IsTensor(DType::i32, {2}, {258, -2}));
  EXPECT_THAT(load("\0\0\x0c\0\0\1\0\0"s), IsTensor(DType::i32, {}, {65536}));
  EXPECT_THAT(load("\0\0\x0e\0\x3f\xf8\0\0\0\0\0\0"s), IsTensor(DType::f64, {}, {1.5}));
  EXPECT_THAT(load(gzipped), IsExactly(ramp(DType::f32, -12)));
}

TEST_F(Idx, NamesWhatItCannotRead) {
  EXPECT_ERROR(load(""), file.native(), "empty");
  EXPECT_ERROR(load("<!DOCTYPE html>"), "web page");
  EXPECT_ERROR(load("\0\0\x08\x09"s), "9 axes");
  EXPECT_ERROR(load("\0\0\x08\1\0\0\0\1ab"s), "more data follows");
  EXPECT_ERROR(load("\0\0\x08\2\0\xff\xff\xff\0\xff\xff\xff"s), "truncated", "[16777215, 16777215]");
  EXPECT_ERROR(load("\0\0\x08\3"s + std::string(12, '\xff')), "damaged", "2^56");
  EXPECT_ERROR(io::load_idx(folder), "folder");

  std::string wrong_checksum = gzipped;
  wrong_checksum[gzipped.size() - 8] ^= 1;
  EXPECT_ERROR(load(wrong_checksum), "damaged");
}

TEST_F(Idx, ASizeThatGzipCouldNotHoldIsRefusedUnread) {
  // Gzipped, a header that promises 4,000,000,000 bytes.
  EXPECT_ERROR(load("\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xe0\x60"
                    "\x7c\x97\xad\xc1\x00\x00\xd4\xc8\x6e\x9b\x08\x00\x00\x00"s),
               "truncated", "can hold only 28896");
}

TEST_F(Idx, EveryTruncationIsAnError) {
  for (size_t size = 0; size < gzipped.size(); ++size)
    EXPECT_ERROR(load(gzipped.substr(0, size)), file.native());
}

}  // namespace
}  // namespace weft::test
