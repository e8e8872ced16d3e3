#include <weft/backends/cpu/kernels/attention.h>
#include <weft/core/text.h>

#include <gmock/gmock.h>

#include <algorithm>

#include "configurations.h"

namespace weft::detail::cpu {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

template <class T>
struct Results {
  std::vector<T> out, lse, dq, dk, dv;

  Results(const Attention& a, T filler)
      : out(a.batch * a.queries * a.heads * a.value_width, filler),
        lse(a.batch * a.heads * 2 * a.queries, filler),
        dq(a.batch * a.queries * a.heads * a.key_width, filler),
        dk(a.batch * a.keys * a.key_heads * a.key_width, filler),
        dv(a.batch * a.keys * a.key_heads * a.value_width, filler) {}
};

/// Random operands: q and v are slices of wider arrays, k is dense, and g has its heads first.
struct Problem {
  Attention a;
  HeadStrides g_strides;
  Floats q, k, v, g, additive;
  std::vector<uint8_t> boolean;

  explicit Problem(const Attention& sizes) : a(sizes) {
    const auto lay_out = [&](HeadStrides& strides, int64_t positions, int64_t heads, int64_t width,
                             int64_t gap) {
      strides = {.batch = positions * (heads * width + gap), .position = heads * width + gap, .head = width};
      return random_floats(a.batch * strides.batch, gap, 2);
    };
    q = lay_out(a.q, a.queries, a.heads, a.key_width, 5);
    k = lay_out(a.k, a.keys, a.key_heads, a.key_width, 0);
    v = lay_out(a.v, a.keys, a.key_heads, a.value_width, 16);
    g_strides = {a.heads * a.queries * a.value_width, a.value_width, a.queries * a.value_width};
    g = random_floats(a.batch * g_strides.batch, 1);
    if (a.mask_kind == MaskKind::none) return;
    const MaskStrides& m = a.mask;
    additive = random_floats(1 + (a.batch - 1) * m.batch + (a.heads - 1) * m.head +
                                 (a.queries - 1) * m.query + (a.keys - 1) * m.key,
                             2);
    for (float& entry : additive) {
      boolean.push_back(entry > -0.4F ? 1 : 0);
      if (boolean.back() == 0) entry = -kInf;
    }
  }

  Results<float> run() const {
    Results<float> r(a, -7777);
    const void* mask =
        a.mask_kind == MaskKind::boolean ? static_cast<const void*>(boolean.data()) : additive.data();
    const AttentionInputs inputs{q.data(), k.data(), v.data(), mask};
    attention_forward(a, inputs, r.out.data(), r.lse.data());
    attention_backward(
        a, inputs, {g.data(), g_strides, r.out.data(), r.lse.data(), r.dq.data(), r.dk.data(), r.dv.data()});
    return r;
  }

  double mask_entry(int64_t batch, int64_t head, int64_t query, int64_t key) const {
    if (a.causal && key > query + a.keys - a.queries) return -kInf;
    const int64_t i = batch * a.mask.batch + head * a.mask.head + query * a.mask.query + key * a.mask.key;
    if (a.mask_kind == MaskKind::boolean) return boolean[i] != 0 ? 0 : -kInf;
    return a.mask_kind == MaskKind::additive ? additive[i] : 0;
  }

  void add_expected_query(int64_t batch, int64_t head, int64_t query, Results<double>& r) const {
    const int64_t key_head = head / (a.heads / a.key_heads);
    const auto row = [&](const Floats& data, const HeadStrides& s, int64_t position, int64_t of_head) {
      return data.data() + batch * s.batch + position * s.position + of_head * s.head;
    };
    const auto dot = [](const float* x, const auto* y, int64_t width) {
      double sum = 0;
      for (int64_t i = 0; i < width; ++i) sum += static_cast<double>(x[i]) * y[i];
      return sum;
    };
    const auto add = [](double* to, double factor, const float* x, int64_t width) {
      for (int64_t i = 0; i < width; ++i) to[i] += factor * x[i];
    };
    const float* own_q = row(q, a.q, query, head);
    const float* own_g = row(g, g_strides, query, head);
    Doubles weights(a.keys);
    double total = 0;
    double largest = -kInf;
    for (int64_t key = 0; key < a.keys; ++key) {
      const double score = a.scale * dot(own_q, row(k, a.k, key, key_head), a.key_width);
      total += weights[key] = std::exp(score + mask_entry(batch, head, query, key));
      largest = std::max(largest, score + mask_entry(batch, head, query, key));
    }
    double* lse = r.lse.data() + (batch * a.heads + head) * 2 * a.queries + query;
    lse[0] = largest;
    lse[a.queries] = total == 0 ? -kInf : std::log(total) - largest;
    if (total == 0) return;

    const int64_t query_row = (batch * a.queries + query) * a.heads + head;
    double* out = r.out.data() + query_row * a.value_width;
    for (int64_t key = 0; key < a.keys; ++key)
      add(out, weights[key] / total, row(v, a.v, key, key_head), a.value_width);
    const double mean = dot(own_g, out, a.value_width);
    for (int64_t key = 0; key < a.keys; ++key) {
      const int64_t key_row = (batch * a.keys + key) * a.key_heads + key_head;
      const double probability = weights[key] / total;
      const double dscore =
          a.scale * probability * (dot(own_g, row(v, a.v, key, key_head), a.value_width) - mean);
      add(r.dq.data() + query_row * a.key_width, dscore, row(k, a.k, key, key_head), a.key_width);
      add(r.dk.data() + key_row * a.key_width, dscore, own_q, a.key_width);
      add(r.dv.data() + key_row * a.value_width, probability, own_g, a.value_width);
    }
  }

  void check() const {
    SCOPED_TRACE(
        concat(a.queries, " queries, ", a.keys, " keys, width ", a.key_width, ", causal ", a.causal));
    Results<double> expected(a, 0);
    for (int64_t i = 0; i < a.batch * a.heads * a.queries; ++i) {
      add_expected_query(i / a.queries / a.heads, i / a.queries % a.heads, i % a.queries, expected);
    }
    in_every_configuration([&] {
      const Results<float> actual = run();
      EXPECT_TRUE(close(actual.out, expected.out, 1e-5));
      EXPECT_TRUE(close(actual.lse, expected.lse, 1e-5));
      EXPECT_TRUE(close(actual.dq, expected.dq, 2e-5));
      EXPECT_TRUE(close(actual.dk, expected.dk, 2e-5));
      EXPECT_TRUE(close(actual.dv, expected.dv, 2e-5));
      return std::vector{actual.out, actual.lse, actual.dq, actual.dk, actual.dv};
    });
  }
};

Attention sizes(int64_t queries, int64_t keys, int64_t key_width = 19, int64_t value_width = 10) {
  return {.batch = 2,
          .queries = queries,
          .keys = keys,
          .heads = 4,
          .key_heads = 2,
          .key_width = key_width,
          .value_width = value_width,
          .scale = 0.3F};
}

TEST(Attention, MatchesPlainLoops) {
  for (Attention a :
       {sizes(1, 1), sizes(1, 230, 64, 64), sizes(4, 37), sizes(4, 2), sizes(5, 5, 1, 1), sizes(16, 16, 8, 8),
        sizes(64, 64, 32, 32), sizes(77, 210), sizes(150, 41), sizes(33, 33, 70, 81)}) {
    for (const bool causal : {false, true}) {
      a.causal = causal;
      Problem(a).check();
    }
  }
}

TEST(Attention, SharesOneLongHeadAmongThreads) {
  Problem({.batch = 1,
           .queries = 400,
           .keys = 400,
           .heads = 1,
           .key_heads = 1,
           .key_width = 24,
           .value_width = 16,
           .scale = 0.2F,
           .causal = true})
      .check();
}

TEST(Attention, AppliesMasksOfAnyLayout) {
  for (Attention a : {sizes(3, 37), sizes(70, 101, 8, 8)}) {
    const int64_t area = a.queries * a.keys;
    for (const MaskStrides& strides : {MaskStrides{4 * area, area, a.keys, 1},
                                       {0, area, 1, a.queries},
                                       {a.keys, 0, 0, 1},
                                       {0, 0, 1, 0},
                                       {0, 0, 2 * a.keys, 2}}) {
      for (const MaskKind kind : {MaskKind::boolean, MaskKind::additive}) {
        a.mask = strides;
        a.mask_kind = kind;
        a.causal = strides.batch != 0;
        Problem(a).check();
      }
    }
  }
}

TEST(Attention, SkipsBlocksThatPaddingHides) {
  Attention a = sizes(20, 300);
  a.mask_kind = MaskKind::boolean;
  a.mask = {.batch = 300, .key = 1};
  Problem problem(a);
  std::fill_n(problem.boolean.begin(), 200, 0);
  std::fill_n(problem.boolean.begin() + 330, 270, 0);
  problem.check();
}

TEST(Attention, TakesEmptySizes) {
  for (const Attention& a : {sizes(0, 5), sizes(1, 0), sizes(9, 0), sizes(2, 5, 0, 3), sizes(9, 5, 0, 3),
                             sizes(2, 5, 3, 0), sizes(9, 5, 3, 0), Attention{}}) {
    Problem(a).check();
  }
}

TEST(Attention, AQueryThatSeesNothingGivesZeros) {
  Problem problem({.batch = 1,
                   .queries = 2,
                   .keys = 2,
                   .heads = 1,
                   .key_heads = 1,
                   .key_width = 1,
                   .value_width = 1,
                   .mask_kind = MaskKind::boolean,
                   .mask = {.query = 2, .key = 1}});
  problem.a.q = problem.a.k = problem.a.v = {.position = 1};
  problem.q = problem.k = {0, 0};
  problem.v = {2, 4};
  problem.g = {1, 1};
  problem.boolean = {1, 1, 0, 0};

  const Results<float> results = problem.run();

  EXPECT_THAT(results.out, ElementsAre(3, 0));
  EXPECT_THAT(results.lse, ElementsAre(0, -kInf, FloatEq(std::log(2.0F)), -kInf));
  EXPECT_THAT(results.dv, ElementsAre(FloatEq(0.5F), FloatEq(0.5F)));
  EXPECT_THAT(results.dq, ElementsAre(0, 0));
  EXPECT_THAT(results.dk, ElementsAre(0, 0));
}

TEST(Attention, ANanKeyReachesExactlyTheQueriesThatSeeIt) {
  for (const int64_t queries : {3, 70}) {
    Problem problem({.batch = 1,
                     .queries = queries,
                     .keys = 200,
                     .heads = 1,
                     .key_heads = 1,
                     .key_width = 1,
                     .value_width = 1,
                     .causal = true});
    problem.k[198] = kNan;
    in_every_configuration([&] {
      const Results<float> results = problem.run();
      for (int64_t query = 0; query < queries; ++query) {
        EXPECT_EQ(std::isnan(results.out[query]), query >= queries - 2);
        EXPECT_EQ(std::isnan(results.lse[queries + query]), query >= queries - 2);
      }
      return std::vector<Floats>{};
    });
  }
}

}  // namespace
}  // namespace weft::detail::cpu
