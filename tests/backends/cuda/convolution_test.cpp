#include <weft/core/ops/convolution.h>

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "backends/cuda/on_gpu.h"

// Convolutions on cuDNN: the layers and geometries that select other engines, and the rules for choosing one.
namespace weft::test {
namespace {

namespace fs = std::filesystem;

Expression conv_with(const ConvOptions& options) {
  return [=](In x) { return conv(x[0], x[1], x.size() > 2 ? x[2] : Tensor(), options); };
}

/// Normal weights that keep a convolution's results near 1.
Tensor weights(Inputs& source, const Shape& shape, DType dtype = f32) {
  return cast(source.normal(shape) / std::sqrt(shape.slice(1).elements()), dtype);
}

class Convolutions : public ::testing::TestWithParam<DType> {
 protected:
  void add_conv(std::string name, const Shape& x, const Shape& weight, const ConvOptions& options = {}) {
    add(std::move(name), conv_with(options), x, weight, weight[0]);
  }
  void add_transposed(std::string name, const Shape& x, const Shape& weight,
                      const ConvTransposeOptions& options) {
    add(
        std::move(name), [=](In in) { return conv_transpose(in[0], in[1], in[2], options); }, x, weight,
        weight[1] * options.groups);
  }
  void add(std::string name, const Expression& f, const Shape& x, const Shape& weight, int64_t biases) {
    const DType dtype = GetParam();
    trials_.push_back(trial_of(
        std::move(name), with_gradients(f),
        {source_.normal(x, dtype), weights(source_, weight, dtype), source_.normal({biases}, dtype)}));
  }

  void TearDown() override { run_trials(trials_, kOnlyCompiled); }

 private:
  Inputs source_;
  std::vector<Trial> trials_;
};

INSTANTIATE_TEST_SUITE_P(, Convolutions,
                         ::testing::ValuesIn(by_target<std::vector<DType>>({f32, bf16, f16, f64},
                                                                           {f32, bf16})),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(Convolutions, OfCommonLayers) {
  const int64_t side = by_target(18, 6);
  const int64_t wide = by_target(32, 8);
  const Shape images{2, side, side + 1, wide};
  add_conv("3x3", images, {wide, wide, 3, 3}, {.padding = 1});
  add_conv("1x1", images, {2 * wide, wide, 1, 1});
  add_conv("stem", images.with(3, 3), {wide, 3, 7, 7}, {.stride = 2, .padding = 3});
  add_conv("head", images, {2, wide, 3, 3}, {.padding = 1});
  add_conv("shortcut", images, {wide, wide, 1, 1}, {.stride = 2});
  add_conv("same, strided", images, {wide, wide, 3, 3}, {.stride = 2, .padding = Padding::same()});
  add_conv("dilated", images, {wide, wide, 3, 3}, {.padding = 2, .dilation = 2});
  add_conv("grouped", images, {wide, 4, 3, 3}, {.padding = 1, .groups = wide / 4});
  add_conv("depthwise", images, {wide, 1, 7, 7}, {.padding = 3, .groups = wide});
  add_conv("causal", {2, 4 * side, wide}, {wide, wide, 3}, {.padding = Padding::uneven(4, 0), .dilation = 2});
  add_conv("unpadded", images, {wide, wide, 2, 3}, {.dilation = {2, 1}});
  add_conv("volume", {1, 4, 5, side, 8}, {8, 8, 3, 3, 3}, {.padding = 1});
  add_transposed("upsampling", images, {wide, wide, 2, 2}, {.stride = 2});
  add_transposed("overlapping", images, {wide, 3, 3, 3}, {.stride = 2, .padding = 1, .output_padding = 1});
}

TEST_P(Convolutions, OfRandomGeometries) {
  Inputs random(static_cast<uint64_t>(GetParam()));
  for (int trial = 0; trial < by_target(120, 20); ++trial) {
    const int64_t groups = random.chance(0.5) ? 1 : random.integer(2, 5);
    const auto channels = [&] { return random.chance(0.3) ? 8 : random.integer(1, 4); };
    Shape x{random.integer(1, 4)};
    Shape weight{groups * channels(), channels()};
    Shape stride, dilation, before, after;  // NOLINT(readability-isolate-declaration)
    for (int64_t axes = random.integer(1, 4); axes > 0; --axes) {
      weight.push_back(random.integer(1, 4));
      stride.push_back(random.integer(1, 4));
      dilation.push_back(random.integer(1, 3));
      before.push_back(random.integer(0, 4));
      after.push_back(random.chance(0.5) ? before[-1] : random.integer(0, 4));
      const int64_t reach = (weight[-1] - 1) * dilation[-1] + 1;
      x.push_back(std::max(random.integer(1, 7), reach - before[-1] - after[-1]));
    }
    x.push_back(groups * weight[1]);
    add_conv(detail::concat("stride ", stride, ", dilation ", dilation, ", padding ", before, after), x,
             weight,
             {.stride = stride,
              .padding = Padding::uneven(before, after),
              .dilation = dilation,
              .groups = groups});
  }
}

TEST_P(Convolutions, OfViewsThatStartOffAVector) {
  const auto shifted = [](X flat, const Shape& shape) { return reshape(slice(flat, 0, {1}), shape); };
  const auto f = [=](In x) {
    return conv(shifted(x[0], {2, 5, 4, 8}), shifted(x[1], {8, 8, 1, 1}), shifted(x[2], {8}));
  };
  add("shifted", f, {321}, {65}, 9);
}

TEST(WorkspaceCap, ChangesNoResult) {
  Inputs source;
  const TensorList inputs{source.normal({4, 24, 24, 32}), weights(source, {32, 32, 3, 3})};
  const std::array trials{trial_of("3x3", with_gradients(conv_with({.padding = 1})), inputs)};
  // Around what copies of one to four images take, so that some caps split the batch.
  for (const int64_t kib : {0, 256, 512, 1024, 4096}) {
    const ScopedCudaOptions options({.workspace_bytes = kib << 10});
    run_trials(trials, kOnlyCompiled);
  }
}

TEST(Precision, ConvolutionsKeepAllOfF32UnlessTf32IsAskedFor) {
  const Tensor x = full({4, 16, 16, 64}, 1 + 0x1p-12);
  // The heuristics may prefer to run a 1x1 window without tensor cores.
  const TensorList inputs{x, pad(reshape(eye(64), {64, 64, 1, 1}), {{0, 0}, {0, 0}, {1, 1}, {1, 1}})};
  const Function by_identity = prepare(Execution::compiled, [](In in) {
    return TensorList{conv(in[0], in[1], {}, {.padding = 1}),
                      conv_transpose(in[0], in[1], {}, {.padding = 1})};
  });
  EXPECT_THAT(by_identity(inputs), ::testing::Each(IsExactly(x)));
  const ScopedCudaOptions options({.tf32 = true});
  EXPECT_THAT(by_identity(inputs), ::testing::Each(IsExactly(ones_like(x))));
}

TEST(Determinism, CoversConvolutions) {
  const ScopedCudaOptions options({.deterministic = true});
  Inputs source;
  const Function f = prepare(Execution::compiled, with_gradients(conv_with({.padding = 1})));
  for (const DType dtype : by_target<std::vector<DType>>({f32, bf16, f64}, {f32, f64})) {
    const int64_t side = by_target(64, 12);
    const TensorList inputs{source.normal({4, side, side, 8}, dtype), weights(source, {8, 8, 3, 3}, dtype)};
    const TensorList first = f(inputs);
    for (int again = 0; again < 4; ++again)
      EXPECT_EQ(first_mismatch(f(inputs), {IsExactly(first[0]), IsExactly(first[1]), IsExactly(first[2])}),
                "")
          << dtype;
  }
}

TEST(Tuning, GivesMatchingResultsAndIsReusedByTheNextProcess) {
  const auto convolve = [] {
    const ScopedCudaOptions options({.tune = std::getenv("WEFT_TEST_TUNES") != nullptr});
    Inputs source;
    const TensorList inputs{source.normal({2, 12, 12, 16}), weights(source, {16, 16, 3, 3})};
    const Function both_ways = [](In x) { return TensorList{conv(x[0], x[1]), conv_transpose(x[0], x[1])}; };
    run_trials(std::array{trial_of("both ways", both_ways, inputs)}, kOnlyCompiled);
    return std::string();
  };
  const fs::path cache = fs::temp_directory_path() / detail::concat("weft_tuning_", getpid());
  // Tuning again would write its entry again.
  const auto entries_after = [&](std::string_view variables) {
    in_new_process(convolve, detail::concat("WEFT_CACHE_DIR='", cache.string(), "' ", variables));
    std::set<std::pair<fs::path, int64_t>> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(cache / "cuda"))
      entries.emplace(entry.path(), entry.last_write_time().time_since_epoch().count());
    return entries;
  };
  const auto untuned = entries_after("");
  const auto tuned = entries_after("WEFT_TEST_TUNES=1");
  EXPECT_EQ(tuned.size(), untuned.size() + 2);
  EXPECT_EQ(entries_after("WEFT_TEST_TUNES=1"), tuned);
  fs::remove_all(cache);
}

}  // namespace
}  // namespace weft::test
