#include <weft/core/ops.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/vmap.h>
#include <weft/io/augment.h>

#include <set>

#include "support/matchers.h"

namespace weft::test {
namespace {

using Values = std::vector<int32_t>;
using Pair = std::pair<Tensor, Tensor>;

/// A picture [3, 4, 2] whose channels both equal its mask [3, 4], which counts from 0.
Pair picture_and_mask() {
  const Tensor mask = reshape(arange(12), {3, 4});
  return {cast(stack({mask, mask}, -1), DType::f32), cast(mask, DType::u8)};
}

/// The distinct masks that `augment` gives, having checked that the picture follows.
std::set<Values> outcomes(detail::FunctionRef<Pair(const Tensor& key)> augment) {
  std::set<Values> masks;
  for (const Tensor& key : random::split(random::key(0), 64)) {
    const auto [picture, mask] = augment(key);
    EXPECT_THAT((picture[{ellipsis, 1}]), Approximates(mask));
    masks.insert(mask.to_vector<int32_t>());
  }
  return masks;
}

TEST(Augment, CropReachesEveryWindow) {
  EXPECT_THAT(outcomes([](const Tensor& key) { return io::random_crop(key, picture_and_mask(), 2, 3); }),
              testing::ElementsAre(Values{0, 1, 2, 4, 5, 6}, Values{1, 2, 3, 5, 6, 7},
                                   Values{4, 5, 6, 8, 9, 10}, Values{5, 6, 7, 9, 10, 11}));
}

TEST(Augment, FlipMirrorsOnlyItsAxes) {
  const Pair middle = io::center_crop(picture_and_mask(), 2, 2);
  EXPECT_THAT(outcomes([&](const Tensor& key) { return io::random_flip(key, middle); }),
              testing::ElementsAre(Values{1, 2, 5, 6}, Values{2, 1, 6, 5}));
  EXPECT_THAT(
      outcomes([&](const Tensor& key) { return io::random_flip(key, middle, {0, 1}); }),
      testing::ElementsAre(Values{1, 2, 5, 6}, Values{2, 1, 6, 5}, Values{5, 6, 1, 2}, Values{6, 5, 2, 1}));
}

TEST(Augment, IsTheSameCompiledAndBatched) {
  const auto augment = [](const Tensor& key, const Tensor& image) {
    return io::random_flip(key, io::random_crop(key, image, 2, 2));
  };
  const std::vector<Tensor> keys = random::split(random::key(1), 8);
  const Tensor images = random::normal(random::key(2), {8, 5, 4, 3});
  const Tensor batched = jit(vmap(augment))(stack(keys), images);
  for (int i = 0; i < 8; ++i) EXPECT_THAT(batched[i], IsExactly(augment(keys[i], images[i])));
}

TEST(Augment, RefusesWhatDoesNotFit) {
  const Tensor key = random::key(0);
  EXPECT_ERROR(io::random_crop(key, ones({3, 4}), 4, 4), "random_crop", "[4, 4]", "[3, 4]");
  EXPECT_ERROR(io::center_crop(Pair(ones({3, 4}), ones({4, 3})), 1, 1), "[3, 4] and [4, 3]");
  EXPECT_ERROR(io::random_flip(key, Pair(ones({3, 4}), ones({}))), "only images");
}

}  // namespace
}  // namespace weft::test
