#include <weft/distributed/mpi.h>

#include <gtest/gtest.h>

#include <iostream>

// Every rank runs every test, and finds its group as `distributed::world()`. The tests also run in one
// process. A rank that leaves a test early, as ASSERT does, is out of step with the others from then on: use
// EXPECT.
namespace {

/// Rank 0 reports as usual. The others add only their failures.
class FailurePrinter final : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed()) std::cerr << "On rank " << weft::distributed::world().rank() << ": " << result;
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (weft::distributed::join().rank() != 0) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter);
  }
  return RUN_ALL_TESTS();
}
