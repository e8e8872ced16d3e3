#include <weft/nn/word_error_rate.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

double rate_of(std::string_view prediction, std::string_view reference) {
  const nn::WordErrorRate rate;
  rate.update(prediction, reference);
  return rate.value();
}

TEST(WordErrorRate, CountsTheFewestEdits) {
  EXPECT_EQ(rate_of(" a  b\tc\r\nd ", "a b c d"), 0);
  EXPECT_EQ(rate_of("a x c d", "a b c d"), 0.25);
  EXPECT_EQ(rate_of("b c d", "a b c d"), 0.25);
  EXPECT_EQ(rate_of("x a b c d", "a b c d"), 0.25);
  EXPECT_EQ(rate_of("b c d a", "a b c d"), 0.5);
  EXPECT_EQ(rate_of("", "a b c d"), 1);
  EXPECT_EQ(rate_of("x y z", "a"), 3);
  EXPECT_EQ(rate_of("k i t t e n", "s i t t i n g"), 3.0 / 7);
}

TEST(WordErrorRate, WeighsEveryWordAlike) {
  const nn::WordErrorRate rate;
  rate.update("noise", "");
  EXPECT_THAT(rate.value(), testing::IsNan());
  rate.update("x", "a");
  rate.update("a b c d e f g", "a b c d e f g");
  EXPECT_EQ(rate.value(), 0.25);
  rate.reset();
  rate.update("a", "a");
  EXPECT_EQ(rate.value(), 0);
}

}  // namespace
}  // namespace weft::test
