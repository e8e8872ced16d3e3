#include <weft/core/ops/creation.h>
#include <weft/io/detail/safetensors_header.h>
#include <weft/io/safetensors.h>

#include <sys/resource.h>

#include <csignal>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Safetensors = InTemporaryFolder;
using testing::ElementsAre;

/// The values in fixtures/make_fixtures.py.
void expect_pythons_tensors(const State& state) {
  const auto expect = [&](const char* name, DType dtype, const Shape& shape, std::vector<double> values) {
    EXPECT_THAT(state.at(name), IsTensor(dtype, shape, std::move(values), kExact)) << name;
  };
  EXPECT_EQ(state.size(), 14);
  expect("bool", DType::bool_, {3}, {1, 0, 1});
  expect("u8", DType::u8, {2}, {0, 255});
  expect("u32", DType::u32, {2}, {1, 4294967295});
  expect("i32", DType::i32, {2}, {-2147483648, 7});
  EXPECT_THAT(state.at("i64"), IsExactly(tensor<int64_t>({-1, 9007199254740993})));
  expect("bf16", DType::bf16, {2}, {1.5, -0x1p100});
  expect("f16", DType::f16, {2}, {0.25, -65504});
  expect("f32", DType::f32, {2, 3}, {1, 2, 3, 4, 5, 6});
  expect("f64", DType::f64, {2}, {0.1, 1e300});
  expect("i8", DType::i32, {3}, {-128, -1, 127});
  expect("i16", DType::i32, {3}, {-32768, -1, 32767});
  expect("u16", DType::i32, {3}, {0, 1, 65535});
  expect("scalar", DType::f32, {}, {3.5});
  expect("empty", DType::f32, {2, 0, 3}, {});
}

std::vector<std::string> paths_of(const State& state) {
  std::vector<std::string> paths;
  for (const State::Entry& entry : state) paths.push_back(entry.path);
  return paths;
}

TEST_F(Safetensors, ReadsEveryDTypeThatPythonWrote) {
  expect_pythons_tensors(io::load_safetensors(fixture("from_python.safetensors")));
}

TEST_F(Safetensors, WritesEveryDType) {
  io::save_safetensors(file, io::load_safetensors(fixture("from_python.safetensors")));
  expect_pythons_tensors(io::load_safetensors(file));
}

TEST_F(Safetensors, WritesTheSameBytesAsPython) {
  io::save_safetensors(file,
                       {{"bias", tensor<float>({5, 6})}, {"weight", tensor<float>({1, 2, 3, 4}, {2, 2})}});
  EXPECT_EQ(contents_of(file), contents_of(fixture("linear.safetensors")));
}

TEST_F(Safetensors, KeepsMetadata) {
  const io::Metadata metadata{{"note", "café \"世界\""}};
  EXPECT_EQ(io::load_safetensors_metadata(fixture("from_python.safetensors")), metadata);
  EXPECT_EQ(io::load_safetensors_metadata(fixture("linear.safetensors")), io::Metadata{});

  io::save_safetensors(file, {}, metadata);
  EXPECT_EQ(io::load_safetensors_metadata(file), metadata);
  EXPECT_TRUE(io::load_safetensors(file).empty());
}

TEST_F(Safetensors, KeepsTheOrderOfEntriesWhileAligningTheirData) {
  io::save_safetensors(file, {{"z", tensor<uint8_t>({7})}, {"a \"b\"\n", tensor<int64_t>({9})}});

  EXPECT_THAT(paths_of(io::load_safetensors(file)), ElementsAre("z", "a \"b\"\n"));
  const std::string bytes = contents_of(file);
  EXPECT_EQ(bytes.size() % 8, 1);
  EXPECT_THAT(bytes, testing::EndsWith(std::string("\x09\0\0\0\0\0\0\0\x07", 9)));
}

TEST_F(Safetensors, AcceptsWhatOtherWritersAdd) {
  write(safetensors_bytes(
      R"({"__metadata__":null, "b":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3],"extra":"x"}})",
      std::string("\0\x01\xff", 3)));
  std::array<std::byte, 3> stored{};
  io::load_safetensors(file).at("b").copy_bytes_to(stored);
  EXPECT_THAT(stored, ElementsAre(std::byte{0}, std::byte{1}, std::byte{1}));
}

TEST_F(Safetensors, AHeaderWhoseLengthLooksLikeAPickleIsRead) {
  std::string header = "{}";
  header.resize(0x8a0280, ' ');
  write(safetensors_bytes(header, ""));
  EXPECT_TRUE(io::load_safetensors(file).empty());
}

TEST_F(Safetensors, OffsetsHaveSixtyFourBits) {
  const std::string text = R"({"big":{"dtype":"F32","shape":[3000000000],"data_offsets":[0,12000000000]},)"
                           R"("last":{"dtype":"U8","shape":[1],"data_offsets":[12000000000,12000000001]}})";
  const detail::SafetensorsHeader header = detail::parse_safetensors_header(text, 12'000'000'001);
  EXPECT_EQ(header.tensors.at(1).offset, 12'000'000'000);
  EXPECT_THAT(detail::format_safetensors_header(header), testing::StartsWith(text));
}

TEST_F(Safetensors, TakesAnyKindOfPath) {
  const std::string name = file;
  io::save_safetensors(name, {{"x", ones({1})}});
  EXPECT_EQ(io::load_safetensors(name.c_str()).size(), 1);
  EXPECT_EQ(io::load_safetensors(std::string_view(name)).size(), 1);
}

TEST_F(Safetensors, ReplacingAPrivateFileKeepsItPrivate) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  write("old");
  fs::permissions(file, kPrivate);

  io::save_safetensors(file, {{"x", tensor<float>({2})}});

  EXPECT_THAT(io::load_safetensors(file).at("x"), HasValues({2}));
  EXPECT_EQ(fs::status(file).permissions(), kPrivate);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Safetensors, ASaveThatRunsOutOfRoomLeavesTheOldFileAndNothingElse) {
  write("old");
  const State state{{"x", ones({1000})}};
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{.rlim_cur = 1000, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);

  setrlimit(RLIMIT_FSIZE, &tight);
  const auto threw = throws<Error>([&] { io::save_safetensors(file, state); }, {file.c_str(), "too large"});
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_TRUE(threw);
  EXPECT_EQ(contents_of(file), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

}  // namespace
}  // namespace weft::test
