#include <weft/core/ops.h>
#include <weft/graph/inspect/summary.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

struct Model {
  Param tokens;
  Param head;
  std::vector<BatchStat> means;
  Tensor mask;
  Tensor unset;
};

Model make_model() {
  Param tokens(zeros({1000, 600}, DType::bf16));
  Model model{.tokens = tokens.share(), .head = tokens.share(), .mask = zeros({}, DType::bool_)};
  model.means.emplace_back(zeros({512}));
  model.means.emplace_back(zeros({3}));
  return model;
}

TEST(Summary, PrintsEachLeafOnceWithTotals) {
  EXPECT_EQ(to_string(summary(make_model())),
            "path      kind       dtype  shape        elements    bytes\n"
            "--------  ---------  -----  -----------  --------  -------\n"
            "tokens    Param      bf16   [1000, 600]   600,000  1.1 MiB\n"
            "  = head\n"
            "means.0   BatchStat  f32    [512]             512  2.0 KiB\n"
            "means.1   BatchStat  f32    [3]                 3     12 B\n"
            "mask      Tensor     bool   []                  1      1 B\n"
            "--------  ---------  -----  -----------  --------  -------\n"
            "          Param                           600,000  1.1 MiB\n"
            "          BatchStat                           515  2.0 KiB\n"
            "          Tensor                                1      1 B\n"
            "total                                     600,516  1.1 MiB\n");
}

TEST(Summary, CountsWhatAFilterChooses) {
  const Summary params = summary(make_model(), of<Param>);
  ASSERT_EQ(params.rows.size(), 1);
  EXPECT_THAT(params.rows[0].aliases, ::testing::ElementsAre("head"));
  EXPECT_EQ(params.elements, 600'000);
  EXPECT_EQ(params.bytes, 1'200'000);

  EXPECT_EQ(to_string(summary(make_model(), of<Cache>)),
            "path   kind  dtype  shape  elements  bytes\n"
            "-----  ----  -----  -----  --------  -----\n"
            "total                             0    0 B\n");
}

}  // namespace
}  // namespace weft::test
