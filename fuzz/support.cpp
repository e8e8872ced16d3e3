#include "support.h"

#include <weft/core/error.h>
#include <weft/graph/module/leaves.h>
#include <weft/io/detail/text_encoding.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto& entry : std::filesystem::directory_iterator(weft::fuzz::scratch())) remove_all(entry);
  weft::fuzz::test_one({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

namespace weft::fuzz {

namespace fs = std::filesystem;

void require(bool holds, std::string_view claim) {
  if (holds) return;
  std::fputs(detail::concat("This should hold, but does not: ", claim, '\n').c_str(), stderr);
  std::abort();
}

bool accepts(detail::FunctionRef<void()> read) {
  constexpr size_t kLongestMessage = 8000;
  try {
    read();
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.size() > kLongestMessage || message != detail::printable(message)) {
      require(false, detail::concat("this message is short and printable: ", detail::readable(message)));
    }
    return false;
  }
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && detail::have_same_bytes(a, b);
}

const fs::path& scratch() {
  static const fs::path folder = [] {
    const fs::path path = fs::absolute(fs::temp_directory_path() / detail::concat("weft-fuzz-", getpid()));
    fs::create_directory(path);
    return path;
  }();
  return folder;
}

fs::path write_file(const fs::path& name, std::string_view bytes) {
  const fs::path path = scratch() / name;
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << bytes << std::flush),
          "files can be written");
  return path;
}

std::map<std::string, std::string_view> split_files(std::string_view input) {
  constexpr std::string_view kOpen = "==> ";
  constexpr std::string_view kClose = " <==\n";
  std::map<std::string, std::string_view> files;
  while (input.starts_with(kOpen) && input.find(kClose, kOpen.size()) != std::string_view::npos) {
    input.remove_prefix(kOpen.size());
    const std::string name(input.substr(0, input.find(kClose)));
    input.remove_prefix(name.size() + kClose.size());
    const std::string_view contents = input.substr(0, input.find("\n==> "));
    files[name] = contents;
    input.remove_prefix(std::min(contents.size() + 1, input.size()));
  }
  return files;
}

size_t mutate_safetensors(std::span<uint8_t> room, size_t size, unsigned seed) {
  uint64_t length = 0;
  if (size > sizeof length) std::memcpy(&length, room.data(), sizeof length);
  if (length == 0 || length > size - sizeof length || seed % 8 == 0) {
    return LLVMFuzzerMutate(room.data(), size, room.size());
  }
  const std::span header = room.subspan(sizeof length, length);
  const std::vector data(header.end(), room.begin() + size);
  length = LLVMFuzzerMutate(header.data(), length, room.size() - sizeof length - data.size());
  std::memcpy(room.data(), &length, sizeof length);
  std::ranges::copy(data, room.begin() + sizeof length + length);
  return sizeof length + length + data.size();
}

}  // namespace weft::fuzz
