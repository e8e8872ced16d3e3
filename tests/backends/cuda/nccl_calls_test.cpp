#include <weft/backends/cuda/vendor.h>

#include "backends/cuda/double/double.h"
#include "backends/cuda/double/fixture.h"
#include "backends/cuda/double/nccl.h"
#include "backends/cuda/on_gpus.h"

#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

// What the back end asks of NCCL: only the double can show these.
namespace weft::test {
namespace {

using namespace distributed;
namespace nccl = detail::cuda::nccl;
using ::testing::HasSubstr;

TEST_F(Nccl, IsOrderedWithTheKernelsHoweverEarlyOrLateItRuns) {
  const auto f = [&](In in) {
    return TensorList{exp(all_reduce(sin(in[0]), group)) + all_reduce(cos(in[0]), group)};
  };
  for (const bool is_early : {true, false}) {
    gpu::run_collectives_early(is_early);
    expect_as_on_the_host(f, {Inputs(2 * group.rank() + static_cast<int>(is_early)).normal({7})});
  }
  EXPECT_EQ(gpu::call_count("ncclGetUniqueId"), group.rank() == 0 ? 1 : 0);
}

TEST_F(Nccl, FailingIsAnErrorAndWhatWasUnderWayIsStillWaitedFor) {
  const auto f = jit([&](X x) { return TensorList{all_reduce(x, group), all_gather(x, group)}; });
  const Tensor x = to(ones({1}), own_gpu);
  const int64_t waits = gpu::call_count("cudaStreamWaitEvent");
  gpu::fail_next("ncclAllGather");
  EXPECT_ERROR(f(x), "cuda: ncclAllGather failed");
  EXPECT_EQ(gpu::call_count("cudaStreamWaitEvent") - waits, 3);  // one before each, and one after the first
  synchronize(own_gpu);
  EXPECT_THAT(f(x)[0], HasValues({1.0 * group.size()}));
}

using NcclFault = gpu::OnDouble;

TEST_F(NcclFault, EachBrokenRuleIsReported) {
  const Group group = join();
  nccl::Comm* comm = nullptr;
  nccl::UniqueId id{};
  table.ncclCommInitRank(&comm, group.size(), id, group.rank());
  EXPECT_THAT(reports.take(), HasSubstr("not from ncclGetUniqueId"));
  table.ncclCommInitRank(&comm, group.size() + 1, id, group.rank());
  EXPECT_THAT(reports.take(), HasSubstr("not the job's"));
  cudaEvent_t event = nullptr;
  table.cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  table.cudaStreamWaitEvent(stream, event, 0);
  EXPECT_THAT(reports.take(), HasSubstr("has not been recorded"));
  if (group.size() == 1) return;

  id.bytes.fill(static_cast<char>('a' + group.rank()));
  table.ncclCommInitRank(&comm, group.size(), id, group.rank());
  EXPECT_THAT(reports.take(), HasSubstr("different ids"));
  id.bytes.fill('a');
  table.cudaSetDevice(0);
  table.ncclCommInitRank(&comm, group.size(), id, group.rank());
  EXPECT_THAT(reports.take(), HasSubstr("on one GPU"));

  table.cudaSetDevice(group.local_rank());
  table.ncclCommInitRank(&comm, group.size(), id, group.rank());
  float* x = on_device<float>({1, 2, 3});
  table.ncclAllReduce(x, x + 1, 2, nccl::DataType::f32, nccl::Reduction::sum, comm, stream);
  EXPECT_THAT(reports.take(), HasSubstr("overlap"));
  table.ncclAllReduce(x, x, 4, nccl::DataType::f32, nccl::Reduction::sum, comm, stream);
  EXPECT_THAT(reports_after_waiting(), HasSubstr("the input"));
}

#if __has_include(<nccl.h>)
TEST(RealNccl, HasTheFunctionsAndConstantsThatAreDeclaredForIt) {
  static_assert(sizeof(nccl::UniqueId) == sizeof(ncclUniqueId));
  const auto numbers = [](auto... values) { return std::vector{static_cast<int>(values)...}; };
  using Type = nccl::DataType;
  EXPECT_EQ(numbers(Type::u8, Type::i32, Type::u32, Type::i64, Type::f16, Type::f32, Type::f64, Type::bf16),
            numbers(ncclUint8, ncclInt32, ncclUint32, ncclInt64, ncclFloat16, ncclFloat32, ncclFloat64,
                    ncclBfloat16));
  using Way = nccl::Reduction;
  EXPECT_EQ(numbers(Way::sum, Way::max, Way::min, Way::average), numbers(ncclSum, ncclMax, ncclMin, ncclAvg));

  detail::cuda::Vendor table;
  detail::cuda::load_nccl(table);
  EXPECT_THAT(table.ncclGetErrorString(nccl::Result::invalid_argument), HasSubstr("invalid argument"));
}
#endif

}  // namespace
}  // namespace weft::test
