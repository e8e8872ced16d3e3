#include <weft/backends/cpu/convolution/convolution.h>
#include <weft/core/ops/convolution.h>
#include <weft/graph/module/abstract.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/models/unet.h>

#include <sstream>

#include "core/execution.h"
#include "support/heap.h"

namespace weft::test {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

TEST(ManyImageSizes, MemoryLevelsOff) {
  // So few channels go to oneDNN, which has a cache of its own.
  const Tensor weight = ones({4, 2, 3, 3});
  const auto total = [&](const Tensor& x) { return sum(conv(x, weight)); };
  const auto compiled = jit(total, {.on_retrace = OnRetrace::allow});
  const auto heap_after = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t rows = 1 + i / 50;
      const int64_t columns = 1 + i % 50;
      const Tensor x = ones({1, rows + 2, columns + 2, 2});
      const auto expected = static_cast<double>(rows * columns * weight.size());
      EXPECT_THAT(compiled(x), HasValues({expected}));
      EXPECT_THAT(total(x), HasValues({expected}));
    }
    return heap_bytes();
  };

  const int64_t full = heap_after(0, 1500);
  // oneDNN's primitive for one size takes about 30 kB, so keeping them all would add 15 MB.
  EXPECT_LT(heap_after(1500, 2000) - full, 2'000'000);
  EXPECT_EQ(compiled.stats().compiles, 2000);
}

TEST(ManyImageSizes, TheAxisThatChangesIsNamed) {
  const auto f = jit([](const Tensor& weight, const Tensor& x) { return conv(x, weight); });
  for (const int64_t width : {8, 9}) f(ones({4, 2, 3, 3}), ones({1, 8, width, 2}));
  EXPECT_THAT(f.stats().last_reason, HasSubstr("argument 1: axis 2 changed from 8 to 9"));
}

auto unet_gradient() {
  return jit([](models::UNet& model, const Tensor& images) {
    auto [loss, grads] = value_and_grad(model, [&] { return mean(square(model(images))); });
    return std::move(grads);
  });
}

/// The sizes of the convolutions' workspaces, which a plan lists as a last output of bytes.
std::vector<int64_t> workspaces_of(const Compiled& compiled) {
  std::vector<int64_t> sizes;
  std::istringstream text(to_string(compiled));
  for (std::string line; std::getline(text, line);) {
    const size_t bytes = line.find(" u8[");
    if (line.find("] = conv") != std::string::npos && bytes != std::string::npos)
      sizes.push_back(std::stoll(line.substr(bytes + 4)));
  }
  return sizes;
}

TEST(ManyImageSizes, AUNetIsPlannedWithoutTrialsAndWithCappedWorkspace) {
  models::UNet model({.base_width = 16, .depth = 2}, Rngs(0));
  const auto gradient = unet_gradient();
  for (const int64_t side : {17, 64, 100, 255, 572, 1000, 2049, 4096, 30'000, 200'000}) {
    // The largest would take terabytes, so nothing can have been tried on them.
    const Tensor images = abstract([&] { return zeros({1, side, side, 1}); });
    const std::vector<int64_t> workspaces = workspaces_of(gradient.trace(model, images).lower().compile());

    EXPECT_FALSE(workspaces.empty()) << side;
    EXPECT_THAT(workspaces, Each(::testing::Le(detail::cpu::kWorkspaceLimit))) << side;
  }
}

TEST(ManyImageSizes, AUNetGivesTheSameBitsWheneverAndHoweverItIsCompiled) {
  models::UNet model({.base_width = 16, .depth = 2}, Rngs(0));
  for (const int64_t side : {23, 48}) {
    const Tensor images = random::normal(random::key(side), {2, side, side + 1, 1});
    const auto gradient_on = [&](int threads) {
      const ScopedThreadCount count(threads);
      return unet_gradient()(model, images);
    };
    const auto expected = gradient_on(1);
    for (const auto& [path, gradient] : gradient_on(5))
      EXPECT_THAT(gradient, IsExactly(expected.at(path))) << path;
  }
}

}  // namespace
}  // namespace weft::test
