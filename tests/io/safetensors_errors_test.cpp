#include <weft/core/ops/creation.h>
#include <weft/io/safetensors.h>

#include <sys/stat.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using namespace std::string_literals;

class BadSafetensors : public InTemporaryFolder {
 protected:
  void expect_refused(std::string_view bytes, std::string_view cause) const {
    write(bytes);
    EXPECT_ERROR(io::load_safetensors(file), "load_safetensors", file.c_str(), cause);
  }

  void expect_refused(std::string_view header, size_t data_bytes, std::string_view cause) const {
    expect_refused(safetensors_bytes(header, std::string(data_bytes, '\0')), cause);
  }
};

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return detail::concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)",
                        offsets, '}');
}

template <class... Entries>
std::string header(const Entries&... entries) {
  return '{' + detail::join(std::array{entries...}) + '}';
}

TEST_F(BadSafetensors, APathThatIsNoFile) {
  EXPECT_ERROR(io::load_safetensors(file), file.c_str(), "No such file");
  EXPECT_ERROR(io::load_safetensors_metadata(file), file.c_str(), "No such file");
  EXPECT_ERROR(io::load_safetensors(folder), folder.c_str(), "folder");
  EXPECT_ERROR(io::save_safetensors(folder, {}), "save_safetensors", folder.c_str(), "folder");
  EXPECT_ERROR(io::save_safetensors(folder / "absent" / "x", {}), "absent/x", "No such file");

  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  EXPECT_ERROR(io::load_safetensors(file), file.c_str(), "pipe");
  EXPECT_ERROR(io::save_safetensors(file, {}), file.c_str(), "pipe");
}

TEST_F(BadSafetensors, AnotherFormatIsNamed) {
  expect_refused("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
                 "Git LFS pointer");
  expect_refused("PK\x03\x04\0\0\x08\x08\0\0\0\0"s, "zip archive");
  expect_refused("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "pickle");
  expect_refused("GGUF\x03\0\0\0\0\0"s, "GGUF");
  expect_refused("<!DOCTYPE html><html>", "web page");
  expect_refused("First Citizen: speak, speak.", "not a safetensors file");
}

TEST_F(BadSafetensors, AFileCutAnywhere) {
  const std::string whole = contents_of(fixture("linear.safetensors"));
  ASSERT_EQ(whole.size(), 152);
  for (size_t size = 0; size < whole.size(); ++size) {
    expect_refused(whole.substr(0, size), size < 8 ? "too few" : "truncated");
  }
}

TEST_F(BadSafetensors, SizesBeyondTheFileAllocateNothing) {
  expect_refused(std::string(8, '\xff') + "{}", "18446744073709551615 bytes");
  expect_refused(header(entry("x", "F32", "[1000000000000000]", "[0,4000000000000000]")), 4, "truncated");
  expect_refused(header(entry("x", "U8", "[4294967296,4294967296]", "[0,0]")), 0, "too large");
}

TEST_F(BadSafetensors, TensorsThatDoNotCoverTheDataExactly) {
  const std::string first = entry("a", "F32", "[2]", "[0,8]");
  expect_refused(header(first, entry("b", "F32", "[2]", "[4,12]")), 12, "\"a\" and \"b\" overlap");
  expect_refused(header(first, entry("b", "F32", "[2]", "[0,8]")), 8, "\"a\" and \"b\" overlap");
  expect_refused(header(first, entry("b", "F32", "[1]", "[11,15]")), 15, "the 3 bytes before \"b\"");
  expect_refused(header(first), 13, "last 5 bytes");
  expect_refused(header(entry("a", "F32", "[3]", "[0,8]")), 8, "\"a\" is F32[3] and needs 12 bytes");
  expect_refused(header(entry("a", "F32", "[2]", "[8,0]")), 8, "data_offsets are [8, 0]");
}

TEST_F(BadSafetensors, ARepeatedKey) {
  expect_refused(header(entry("a", "U8", "[1]", "[0,1]"), entry("a", "U8", "[1]", "[1,2]")), 2,
                 "\"a\" twice");
  expect_refused(R"({"a":{"dtype":"U8","dtype":"I8","shape":[1],"data_offsets":[0,1]}})", 1,
                 "\"dtype\" twice");
}

TEST_F(BadSafetensors, ADTypeThatWeftLacks) {
  expect_refused(header(entry("a", "F8_E4M3", "[1]", "[0,1]")), 1, "\"a\" has dtype F8_E4M3");
  expect_refused(header(entry("a", "U64", "[1]", "[0,8]")), 8, "\"a\" has dtype U64");
}

TEST_F(BadSafetensors, AMalformedHeader) {
  for (const char* text : {"", "{", "{} x", "{\"\xff\":{}}", R"({"a":{"shape":[1e999]}})"}) {
    expect_refused(text, 0, "not valid JSON");
  }
  for (const char* text : {"[]", "3", R"({"a":[]})", R"({"a":null})", R"({"__metadata__":"x"})"}) {
    expect_refused(text, 0, "not a JSON object");
  }
  for (const char* shape : {"3", "[-1]", "[1.5]", "[\"1\"]", "[[]]", "[9223372036854775808]"}) {
    expect_refused(header(entry("a", "U8", shape, "[0,1]")), 1, "\"a\" needs a \"shape\"");
  }
  expect_refused(header(entry("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]")), 1, "9 axes");
  expect_refused(header(entry("a", "U8", "[1]", "[0]")), 1, "1 data_offsets");
  expect_refused(R"({"a":{"shape":[1],"data_offsets":[0,1]}})", 1, "needs a \"dtype\"");
  expect_refused(R"({"__metadata__":{"step":3}})", 0, "metadata \"step\" is of type number");
  expect_refused(R"({"a":{"shape":)" + std::string(100'000, '['), 0, "nested");
}

TEST_F(BadSafetensors, AHeaderPastTheLimits) {
  write("\x01\xe1\xf5\x05\0\0\0\0"s);
  std::filesystem::resize_file(file, 200'000'000);
  EXPECT_ERROR(io::load_safetensors(file), "100000001 bytes", "limit is 100000000");

  const auto nested = [](int depth) {
    return header(
        entry("a", "U8", "[0]", "[0,0],\"x\":" + std::string(depth - 2, '[') + std::string(depth - 2, ']')));
  };
  expect_refused(nested(65), 0, "nested more than 64 deep");
  write(safetensors_bytes(nested(64), ""));
  EXPECT_EQ(io::load_safetensors(file).size(), 1);
}

TEST_F(BadSafetensors, AMessageQuotesLittleOfTheFileAndNoControlCharacter) {
  write(safetensors_bytes("{\"\\u001b[2J" + std::string(100'000, 'a') + "\":3}", ""));
  EXPECT_ERROR(io::load_safetensors(file), "\"\uFFFD[2Jaaa", "aaa ... aaa", "not a JSON object");
}

TEST_F(BadSafetensors, NamesThatTheFormatCannotHold) {
  EXPECT_ERROR(io::save_safetensors(file, {{"__metadata__", ones({1})}}), "reserves");
  EXPECT_ERROR(io::save_safetensors(file, {{"caf\xe9", ones({1})}}), "caf", "UTF-8");
  EXPECT_ERROR(io::save_safetensors(file, {}, {{"note", "\xff"}}), "UTF-8");
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

}  // namespace
}  // namespace weft::test
