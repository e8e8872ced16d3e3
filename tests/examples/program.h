#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace weft::test {

struct Finished {
  int status = 0;
  std::string out;
  std::string err;

  /// The last line of standard output, parsed.
  nlohmann::json figures() const;
};

/// Runs programs as a user would, in an empty folder that is removed afterwards.
class ProgramTest : public ::testing::Test {
 protected:
  ProgramTest();
  ~ProgramTest() override;

  /// `arguments` pass through the shell.
  Finished run(const std::string& program, const std::string& arguments) const;

  std::filesystem::path in_folder(const std::string& name) const { return folder_ / name; }
  void write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const;

 private:
  std::filesystem::path folder_;
};

/// Ended with `status` and printed nothing but a complaint that holds each of the `fragments`.
template <class... Fragments>
auto failed_with(int status, const Fragments&... fragments) {
  using namespace ::testing;
  return AllOf(Field("status", &Finished::status, status), Field("out", &Finished::out, ""),
               Field("err", &Finished::err, HasSubstr(fragments))...);
}

}  // namespace weft::test
