#include <cctype>

#include "backends/cuda/on_gpu.h"

// The CUDA back end against the reference, on every row of the table of ops.
namespace weft::test {
namespace {

/// Neighbouring rows of the table, which share a test.
struct Rows {
  std::span<const OpCase> cases;

  friend void PrintTo(const Rows& rows, std::ostream* stream) { *stream << rows.cases.front().name; }
};

std::vector<Rows> all_rows() {
  const std::span<const OpCase> table = op_cases();
  const auto together = by_target<size_t>(1, 16);
  std::vector<Rows> groups;
  for (size_t first = 0; first < table.size(); first += together)
    groups.push_back({table.subspan(first, std::min(together, table.size() - first))});
  return groups;
}

std::string name_of(const ::testing::TestParamInfo<Rows>& info) {
  std::string name = detail::concat(by_target("", "from "), info.param.cases.front().name);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

class Ops : public ::testing::TestWithParam<Rows> {
 protected:
  /// Calls `add` with each row and each of `dtypes` that it takes.
  static void for_every_dtype(std::span<const DType> dtypes,
                              detail::FunctionRef<void(const OpCase&, DType)> add) {
    for (const OpCase& op_case : GetParam().cases) {
      for (const DType dtype : dtypes) {
        if (op_case.takes(dtype)) add(op_case, dtype);
      }
    }
  }

  /// The same on a GPU. The double gets one dtype, which differs with the row and with `turn`.
  static void for_some_dtypes(std::span<const DType> dtypes, size_t turn,
                              detail::FunctionRef<void(const OpCase&, DType)> add) {
    for_every_dtype(dtypes, [&](const OpCase& op_case, DType dtype) {
      std::vector<DType> taken(dtypes.begin(), dtypes.end());
      std::erase_if(taken, [&](DType other) { return !op_case.takes(other); });
      const size_t row = &op_case - op_cases().data();
      if (!is_on_double() || dtype == taken[(row + turn) % taken.size()]) add(op_case, dtype);
    });
  }

  auto adder(Sizes sizes, Layout layout = Layout::dense) {
    return [=, this](const OpCase& op_case, DType dtype) {
      if (sizes.m * sizes.n > 0 || !op_case.has(kNeedsElements))
        trials.push_back(make_trial(op_case, dtype, sizes, layout));
    };
  }

  auto gradient_adder(Sizes sizes) {
    return [=, this](const OpCase& op_case, DType dtype) {
      if (!op_case.is_differentiable()) return;
      Inputs source;
      trials.push_back(trial_of(detail::concat("the gradient of ", op_case.name),
                                gradient_of(scalar_loss(as_function(op_case.apply))),
                                op_case.make_inputs(source, sizes, dtype)));
    };
  }

 public:
  std::vector<Trial> trials;
};

INSTANTIATE_TEST_SUITE_P(, Ops, ::testing::ValuesIn(all_rows()), name_of);

constexpr Sizes kWithRemainders{7, 37};
constexpr Sizes kWholeVectors{8, 48};

TEST_P(Ops, InEveryDType) {
  for_every_dtype(kAllDTypes, adder(kWithRemainders));
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, WithoutFusion) {
  for_some_dtypes(kAllDTypes, 0, adder(kWithRemainders));
  run_trials(trials, std::array{Execution::eager, Execution::unoptimized});
}

TEST_P(Ops, OnWholeVectors) {
  for_some_dtypes(kAllDTypes, 1, adder(kWholeVectors));
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, OnManyBlocks) {
  for_some_dtypes(std::array{i32, f32}, 0, adder(by_target<Sizes>({131, 523}, {35, 263})));
  if (!is_on_double()) for_every_dtype(std::array{f32}, adder({136, 520}));
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, OnTinyAndEmptyTensors) {
  for (const Sizes sizes : {Sizes{1, 3}, Sizes{0, 5}, Sizes{3, 0}})
    for_some_dtypes(std::array{bool_, i64, bf16, f32}, 0, adder(sizes));
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, OnStridedInputs) {
  for (const Layout layout : {Layout::transposed, Layout::sliced, Layout::flipped, Layout::broadcast}) {
    // Views of whole vectors tempt a kernel to load them from where they are not aligned.
    const bool is_whole = layout == Layout::sliced || layout == Layout::broadcast;
    for_some_dtypes(std::array{u8, i64, bf16, f32}, static_cast<size_t>(layout),
                    adder(is_whole ? kWholeVectors : Sizes{19, 37}, layout));
  }
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, OnSpecialValues) {
  for_every_dtype(kFloatDTypes, [&](const OpCase& op_case, DType dtype) {
    if (op_case.has(kBitExact)) trials.push_back(make_special_values_trial(op_case, dtype));
  });
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, HaveTheGradientsOfTheReference) {
  for_some_dtypes(kFloatDTypes, 0, gradient_adder(kWithRemainders));
  if (!is_on_double()) for_every_dtype(std::array{f32}, gradient_adder(kWholeVectors));
  run_trials(trials, kOnlyCompiled);
}

TEST_P(Ops, HaveThoseGradientsWithoutFusion) {
  for_every_dtype(std::array{f32}, gradient_adder(kWithRemainders));
  run_trials(trials, std::array{Execution::eager, Execution::unoptimized});
}

}  // namespace
}  // namespace weft::test
