#include <weft/graph/compiler/dot_writer.h>
#include <weft/weft.h>

#include <map>
#include <sstream>

#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

/// Each edge of a drawing as "from > to", with a node named by the first line of its label.
std::vector<std::string> edges_of(const std::string& dot) {
  std::map<std::string, std::string> names;
  std::vector<std::string> edges;
  std::istringstream lines(dot);
  for (std::string line; std::getline(lines, line, ';');) {
    std::istringstream words(line.substr(line.rfind('\n') + 1));
    std::string from, second, to;
    words >> from >> second >> to;
    if (second == "->") {
      edges.push_back(names.at(from) + " > " + names.at(to));
    } else if (second.starts_with("[label=")) {
      const size_t start = line.find('"') + 1;
      names[from] = line.substr(start, line.find_first_of("\"\\{", start) - start);
    }
  }
  return edges;
}

size_t count_of(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Traced wasteful() {
  const auto f = [](const Tensor& x, const Tensor& w) {
    sin(x);
    return matmul(exp(x) * exp(x), w);
  };
  return jit(f).trace(ones({4, 4}), ones({4, 2}));
}

TEST(Drawing, TracedShowsEveryOpThatWasApplied) {
  EXPECT_THAT(
      edges_of(to_dot(wasteful())),
      UnorderedElementsAre("input 0 > sin", "input 0 > exp", "input 0 > exp", "exp > multiply",
                           "exp > multiply", "multiply > matmul", "input 1 > matmul", "matmul > output 0"));
}

TEST(Drawing, SimplifiedLacksRepeatedAndUnusedOps) {
  const Traced simplified = wasteful().simplify();
  EXPECT_THAT(edges_of(to_dot(simplified)),
              UnorderedElementsAre("input 0 > exp", "exp > multiply", "exp > multiply", "multiply > matmul",
                                   "input 1 > matmul", "matmul > output 0"));
  EXPECT_EQ(count_of(to_string(simplified), " = "), 3);
  EXPECT_EQ(simplified.lower().compile().kernels(), 2);
}

TEST(Drawing, LoweredShowsACompositesDefinition) {
  const Traced traced = jit(sigmoid).trace(ones({2}));
  EXPECT_THAT(to_dot(traced), HasSubstr("sigmoid"));
  EXPECT_THAT(to_dot(traced.lower()), AllOf(HasSubstr("exp"), ::testing::Not(HasSubstr("sigmoid"))));
}

TEST(Drawing, CompiledShowsFusedStepsAndTheirBuffers) {
  const std::string dot = to_dot(wasteful().lower().compile());
  EXPECT_THAT(edges_of(dot),
              UnorderedElementsAre("b0: 64 bytes > 0: exp+multiply", "0: exp+multiply > b3: 64 bytes",
                                   "b3: 64 bytes > 1: matmul", "b1: 32 bytes > 1: matmul",
                                   "1: matmul > b2: 32 bytes"));
  EXPECT_THAT(dot, HasSubstr("arena at 0"));
}

TEST(Drawing, TheReferenceBackEndRunsTheLoweredGraph) {
  const DeviceScope scope(Device::reference());
  const Lowered lowered = wasteful().lower();
  EXPECT_EQ(to_dot(lowered.compile()), to_dot(lowered));
}

TEST(Drawing, ShowsNestedBodiesInEveryStage) {
  const auto f = jit([](const Tensor& flag, const Tensor& x) {
    const auto turn = [&](const Tensor& carry, const Tensor& /*entry*/) {
      return cond(flag, [&] { return sin(carry); }, [&] { return cos(carry); });
    };
    return scan(turn, x, x);
  });
  const Traced traced = f.trace(full({}, true), ones({3}));
  const Compiled compiled = traced.lower().compile();
  for (const std::string& dot :
       {to_dot(traced), to_dot(traced.simplify()), to_dot(traced.lower()), to_dot(compiled)}) {
    EXPECT_EQ(count_of(dot, "subgraph cluster"), 3) << dot;
    EXPECT_EQ(count_of(dot, "dashed"), 3);
    EXPECT_THAT(dot, AllOf(HasSubstr("scan"), HasSubstr("cond"), HasSubstr("sin"), HasSubstr("cos")));
  }
  EXPECT_THAT(to_string(compiled), AllOf(HasSubstr("sin"), HasSubstr("cos")));
}

TEST(Drawing, ShowsARepeatedBodyOnce) {
  const auto twice = jit([](const Tensor& x) { return remat(sigmoid)(remat(sigmoid)(x)); });
  const std::string dot = to_dot(twice.trace(ones({2})));
  EXPECT_EQ(count_of(dot, "subgraph cluster"), 1);
  EXPECT_EQ(count_of(dot, "dashed"), 2);
}

TEST(Drawing, EscapesAUsersText) {
  const Traced traced = jit([](const Tensor& x) { debug_print(R"(a"];\N)", x); }).trace(ones({}));
  EXPECT_THAT(to_dot(traced), HasSubstr(R"(a\"];\\N)"));
  EXPECT_THAT(to_dot(traced.lower().compile()), HasSubstr(R"(a\"];\\N)"));
}

TEST(Drawing, LabelsAreEscapedAndCutBetweenCharacters) {
  detail::DotWriter writer;
  writer.add_node(detail::DotWriter::Look::op, "a\"b\\N&lt;\r\nc\\");
  std::string accents = "x";
  for (int i = 0; i < 10'000; ++i) accents += "é";
  writer.add_node(detail::DotWriter::Look::op, accents);

  const std::string dot = writer.finish();
  EXPECT_THAT(dot, HasSubstr(R"("a\"b\\N&amp;lt; \nc\\")"));
  EXPECT_THAT(dot, HasSubstr("é...\""));
  EXPECT_LT(dot.size(), 2000);
}

}  // namespace
}  // namespace weft::test
