#include "examples/program.h"

#include <weft/core/error.h>

#include <nlohmann/json.hpp>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace weft::test {

nlohmann::json Finished::figures() const {
  return nlohmann::json::parse(out.substr(out.rfind('\n', out.size() - 2) + 1));
}

ProgramTest::ProgramTest() {
  std::string pattern = std::filesystem::temp_directory_path() / "weft-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot make a folder like ", pattern);
  folder_ = pattern;
}

ProgramTest::~ProgramTest() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Finished ProgramTest::run(const std::string& program, const std::string& arguments) const {
  const std::string command =
      detail::concat("cd '", folder_.string(), "' && '", program, "' ", arguments, " >stdout 2>stderr");
  // NOLINTNEXTLINE(bugprone-command-processor): tests write their arguments as a user would type them.
  const int ending = std::system(command.c_str());
  return {
      .status = WIFEXITED(ending) ? WEXITSTATUS(ending) : -1, .out = read("stdout"), .err = read("stderr")};
}

void ProgramTest::write(const std::string& name, std::string_view bytes) const {
  std::ofstream(in_folder(name), std::ios::binary) << bytes;
}

std::string ProgramTest::read(const std::string& name) const {
  std::ifstream file(in_folder(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace weft::test
