#include "backends/cuda/double/rules.h"

#include <gtest/gtest.h>

#include <utility>

namespace weft::test::gpu {
namespace {

ExpectedReports* expected = nullptr;

}  // namespace

void report(const std::string& broken_rule) {
  if (expected != nullptr) {
    expected->reports_ += broken_rule + '\n';
  } else {
    ADD_FAILURE() << "A rule of the GPU was broken. " << broken_rule;
  }
}

ExpectedReports::ExpectedReports() { expected = this; }

ExpectedReports::~ExpectedReports() {
  expected = nullptr;
  if (!reports_.empty()) report(reports_);
}

std::string ExpectedReports::take() { return std::exchange(reports_, {}); }

}  // namespace weft::test::gpu
