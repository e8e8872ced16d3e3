#include <weft/core/ir/op.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/trials.h"

// The CPU back end against the reference, on every row of the table of ops.
namespace weft::test {
namespace {

void expect_agreement(Sizes sizes, Layout layout, std::span<const DType> dtypes,
                      std::span<const Execution> executions) {
  for (const OpCase& op_case : op_cases()) {
    if (sizes.m * sizes.n == 0 && op_case.has(kNeedsElements)) continue;
    std::vector<Trial> trials;
    for (const DType dtype : dtypes) {
      if (op_case.takes(dtype)) trials.push_back(make_trial(op_case, dtype, sizes, layout));
    }
    on_each_isa([&] { run_trials(trials, executions); });
  }
}

constexpr Sizes kWithRemainders{7, 37};

TEST(CpuAgainstReference, SizesThatLeaveVectorRemainders) {
  expect_agreement(kWithRemainders, Layout::dense, kAllDTypes, kCpuExecutions);
}

TEST(CpuAgainstReference, SizesShorterThanAVector) {
  expect_agreement({1, 3}, Layout::dense, kAllDTypes, kOnlyCompiled);
}

TEST(CpuAgainstReference, SizesThatThreadsShare) {
  const ScopedThreadCount threads(3);
  expect_agreement({131, 523}, Layout::dense, std::array{i32, f32}, kOnlyCompiled);
}

TEST(CpuAgainstReference, EmptyTensors) {
  for (const Sizes sizes : {Sizes{0, 5}, Sizes{3, 0}}) {
    expect_agreement(sizes, Layout::dense, std::array{bool_, i64, bf16, f32}, kCpuExecutions);
  }
}

TEST(CpuAgainstReference, StridedInputs) {
  for (const Layout layout : {Layout::transposed, Layout::sliced, Layout::flipped, Layout::broadcast}) {
    SCOPED_TRACE(detail::concat("layout ", static_cast<int>(layout)));
    expect_agreement({19, 37}, layout, kAllDTypes, kOnlyCompiled);
  }
}

TEST(CpuAgainstReference, SpecialValues) {
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.has(kBitExact)) continue;
    std::vector<Trial> trials;
    for (const DType dtype : op_case.dtypes) trials.push_back(make_special_values_trial(op_case, dtype));
    on_each_isa([&] { run_trials(trials, kOnlyCompiled); });
  }
}

TEST(OpCases, ReachEveryOpOfTheIr) {
  const DeviceScope scope(Device::reference());
  std::string graphs;
  for (const OpCase& op_case : op_cases()) {
    Inputs source;
    const DType dtype = op_case.takes(f32) ? f32 : i32;
    const TensorList inputs = op_case.make_inputs(source, {3, 4}, dtype);
    graphs +=
        traced_text(as_function(op_case.apply), inputs) + lowered_text(as_function(op_case.apply), inputs);
    if (op_case.is_differentiable())
      graphs += traced_text(gradient_of(scalar_loss(as_function(op_case.apply))), inputs);
  }

  std::ranges::replace_if(graphs, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  std::istringstream stream(graphs);
  const std::set<std::string, std::less<>> words(std::istream_iterator<std::string>(stream), {});
  for (size_t op = 0; op < detail::kOpCount; ++op) {
    const detail::OpDef& def = detail::def_of(static_cast<detail::Op>(op));
    if (def.kind == detail::OpKind::effect) continue;  // no result to compare; tests/transforms checks these
    if (def.kind == detail::OpKind::collective) continue;  // these need several ranks: see tests/distributed
    EXPECT_TRUE(words.contains(def.name)) << "no row of op_cases() reaches " << def.name;
  }
}

}  // namespace
}  // namespace weft::test
