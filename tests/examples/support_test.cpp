#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "support/json_line.h"
#include "support/loss_curve.h"
#include "support/unicode.h"
#include "support/vocabulary.h"

namespace support {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

TEST(NormalizeText, GivesOneResultForEveryEncodingAndLineEnd) {
  for (const std::string_view bytes : {
           "é€\n😀"sv,
           "é€\r😀"sv,
           "\xEF\xBB\xBFé€\r\n😀"sv,
           "\xFF\xFE\xE9\0\xAC\x20\r\0\n\0\x3D\xD8\0\xDE"sv,
           "\xFE\xFF\0\xE9\x20\xAC\0\n\xD8\x3D\xDE\0"sv,
           "\xFF\xFE\0\0\xE9\0\0\0\xAC\x20\0\0\n\0\0\0\0\xF6\x01\0"sv,
           "\0\0\xFE\xFF\0\0\0\xE9\0\0\x20\xAC\0\0\0\n\0\x01\xF6\0"sv,
       }) {
    EXPECT_EQ(normalize_text(bytes), "é€\n😀");
  }
}

TEST(NormalizeText, KeepsBlankLinesAndUnmarkedBytes) {
  EXPECT_EQ(normalize_text("a\r\n\r\n\n\xE9"), "a\n\n\n\xE9");
}

TEST(NormalizeText, ReplacesBrokenUtf16) {
  EXPECT_EQ(normalize_text("\xFF\xFE\x3D\xD8x\0y"sv), "\uFFFDx\uFFFD");
  EXPECT_EQ(normalize_text("\xFF\xFE\x3D\xD8"sv), "\uFFFD");
}

TEST(Printable, ReplacesControlsAndWhatIsNotUtf8) {
  EXPECT_EQ(printable("é€😀\t\n"), "é€😀\t\n");
  EXPECT_EQ(printable("\x1B[2J\xFF"), "\uFFFD[2J\uFFFD");
  EXPECT_EQ(printable("\xC0\xAF"), "\uFFFD\uFFFD");            // overlong
  EXPECT_EQ(printable("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");  // a surrogate
  EXPECT_EQ(printable("x\xE2\x82"), "x\uFFFD\uFFFD");          // cut short
}

TEST(ByteVocabulary, NumbersBytesInAscendingOrder) {
  const ByteVocabulary vocabulary("\xFFzaza");

  EXPECT_EQ(vocabulary.to_json(), "[97, 122, 255]");
  EXPECT_THAT(vocabulary.encode("z\xFF", "text"), ElementsAre(1, 2));
  EXPECT_EQ(vocabulary.decode(std::vector{0, 2}), "a\xFF");
}

TEST(JsonLine, IsValidWhateverItHolds) {
  EXPECT_EQ(
      json_line({{"steps", 3}, {"loss", kNan}, {"rate", kInf}, {"ms", 0.001234}, {"sample", "\"\n\xFF"}}),
      R"({"steps":3,"loss":null,"rate":null,"ms":0.001234,"sample":"\"\n\ufffd"})");
}

TEST(LossChart, EscapesItsText) {
  const std::string svg = loss_chart("<b>&\xFF.txt", {{"a<b", {{1, 2}}}});

  EXPECT_THAT(svg, HasSubstr(">&lt;b&gt;&amp;\uFFFD.txt<"));
  EXPECT_THAT(svg, HasSubstr(">a&lt;b<"));
}

TEST(LossChart, RunsFromCornerToCornerAndLeavesOutWhatIsNotFinite) {
  EXPECT_THAT(loss_chart("", {{"", {{0, 4}, {3, kNan}, {4, kInf}, {6, 1}}}}),
              HasSubstr("points='70.0,50.0 690.0,365.0 '"));
}

TEST(LossLine, FirstReachesALossBetweenTwoOfItsPoints) {
  const LossLine line{"", {{10, 4}, {20, 2}, {30, 3}, {40, kNan}, {50, 1}}};

  EXPECT_EQ(first_reached(line, 5), 10);
  EXPECT_EQ(first_reached(line, 2.5), 17.5);
  EXPECT_EQ(first_reached(line, 1.5), 50);
  EXPECT_EQ(first_reached(line, 0.5), std::nullopt);
}

TEST(LossChart, HasFiniteCoordinatesForFlatAndEmptyCurves) {
  for (const LossCurve& curve : {LossCurve{"flat", {{1, 0}, {2, 0}}}, LossCurve{"empty", {}}}) {
    EXPECT_THAT(loss_chart("", {curve}), Not(::testing::ContainsRegex("nan|inf"))) << curve.name;
  }
}

}  // namespace
}  // namespace support
