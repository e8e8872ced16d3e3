// Stands in for the GPU's conformance suite in gpu_check_test.py.

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

namespace {

bool is_spoiled = false;

TEST(Unruly, Passes) { EXPECT_FALSE(is_spoiled); }

TEST(Unruly, SpoilsTheProcess) {
  is_spoiled = true;
  FAIL() << "an illegal address";
}

TEST(Unruly, PassesInANewProcess) { EXPECT_FALSE(is_spoiled); }

TEST(Unruly, Skips) { GTEST_SKIP(); }

TEST(Unruly, Crashes) { std::raise(SIGKILL); }

TEST(Unruly, PassesAfterTheCrash) { EXPECT_FALSE(is_spoiled); }

TEST(Slow, Hangs) { pause(); }

}  // namespace
