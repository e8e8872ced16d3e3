#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <system_error>

namespace weft::test {

/// A file that Python's safetensors wrote: see fixtures/make_fixtures.py.
inline std::filesystem::path fixture(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "fixtures" / name;
}

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline std::string safetensors_bytes(std::string_view header, std::string_view data) {
  std::string bytes;
  for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(header.size() >> shift);
  return bytes.append(header).append(data);
}

/// Gives each test an empty folder, and the name of a file in it.
class InTemporaryFolder : public testing::Test {
 protected:
  ~InTemporaryFolder() override { std::filesystem::remove_all(folder); }

  void write(std::string_view bytes) const { std::ofstream(file, std::ios::binary) << bytes; }

  const std::filesystem::path folder = make_folder();
  const std::filesystem::path file = folder / "model.safetensors";

 private:
  static std::filesystem::path make_folder() {
    std::string name = std::filesystem::temp_directory_path() / "weft-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
    return name;
  }
};

}  // namespace weft::test
