#include <weft/backends/cpu/kernels/cross_entropy.h>
#include <weft/backends/cpu/kernels/norm.h>
#include <weft/backends/cpu/kernels/softmax.h>
#include <weft/core/text.h>

#include <algorithm>
#include <array>

#include "configurations.h"

namespace weft::detail::cpu {
namespace {

constexpr std::array<Rows, 9> kShapes{
    {{0, 5}, {3, 0}, {2, 1}, {5, 7}, {3, 16}, {6, 37}, {4, 128}, {301, 75}, {2, 5003}}};

Doubles log_softmax(Rows rows, const Floats& x) {
  Doubles y(x.begin(), x.end());
  for (auto row = y.begin(); row != y.end(); row += rows.width) {
    const double largest = *std::max_element(row, row + rows.width);
    double total = 0;
    for (int64_t i = 0; i < rows.width; ++i) total += std::exp(row[i] - largest);
    for (int64_t i = 0; i < rows.width; ++i) row[i] = row[i] - largest - std::log(total);
  }
  return y;
}

/// The sum of `term(index)` over each row.
Doubles row_sums(Rows rows, FunctionRef<double(int64_t)> term) {
  Doubles sums(rows.count);
  for (int64_t i = 0; i < rows.count * rows.width; ++i) sums[i / rows.width] += term(i);
  return sums;
}

/// `element(index, row)` for each element.
Doubles tabulate(Rows rows, FunctionRef<double(int64_t, int64_t)> element) {
  Doubles values(rows.count * rows.width);
  for (int64_t i = 0; i < rows.count * rows.width; ++i) values[i] = element(i, i / rows.width);
  return values;
}

void check_softmax(Rows rows, const Floats& x) {
  SCOPED_TRACE(concat(rows.count, " x ", rows.width));
  const Floats g = random_floats(rows.count * rows.width, 2);
  const Doubles log_p = log_softmax(rows, x);
  const Doubles p = tabulate(rows, [&](int64_t i, int64_t) { return std::exp(log_p[i]); });
  const Doubles means = row_sums(rows, [&](int64_t i) { return g[i] * p[i]; });
  const Doubles totals = row_sums(rows, [&](int64_t i) { return g[i]; });
  const Doubles dx = tabulate(rows, [&](int64_t i, int64_t row) { return p[i] * (g[i] - means[row]); });
  const Doubles log_dx = tabulate(rows, [&](int64_t i, int64_t row) { return g[i] - p[i] * totals[row]; });
  in_every_configuration([&] {
    std::vector results{x, unwritten(x.size()), g, unwritten(x.size())};  // two are computed in place
    softmax_forward(rows, results[0].data(), results[0].data());
    log_softmax_forward(rows, x.data(), results[1].data());
    softmax_backward(rows, results[2].data(), results[0].data(), results[2].data());
    log_softmax_backward(rows, g.data(), results[1].data(), results[3].data());
    EXPECT_TRUE(close(results[0], p, 2e-7));
    EXPECT_TRUE(close(results[1], log_p, 5e-7));
    EXPECT_TRUE(close(results[2], dx, 5e-7));
    EXPECT_TRUE(close(results[3], log_dx, 2e-6));
    return results;
  });
}

TEST(Softmax, MatchesPlainLoops) {
  for (const Rows rows : kShapes) check_softmax(rows, random_floats(rows.count * rows.width, 1, 8, -1000));
}

TEST(Softmax, TreatsInfinityAndNanAsPyTorchDoes) {
  check_softmax({5, 3}, {1, -kInf, 2, -kInf, -kInf, -kInf, 1, kNan, 2, 1, kInf, 2, -3e38F, 0, -200});
}

TEST(Softmax, IsAccurateRelativeToSmallProbabilitiesOfALongRow) {
  constexpr Rows kRows{1, 1 << 20};
  Floats x = random_floats(kRows.width, 1, 40, -40);
  x[0] = 0;
  const Doubles log_p = log_softmax(kRows, x);
  const Doubles ones(x.size(), 1);
  in_every_configuration([&] {
    Floats ratios = unwritten(x.size());
    softmax_forward(kRows, x.data(), ratios.data());
    for (size_t i = 0; i < x.size(); ++i) ratios[i] = static_cast<float>(ratios[i] / std::exp(log_p[i]));
    EXPECT_TRUE(close(ratios, ones, 5e-7));
    return std::vector<Floats>{};
  });
}

void check_norm(const Norm& norm, float offset, bool affine) {
  const Rows rows = norm.rows;
  SCOPED_TRACE(concat(rows.count, " x ", rows.width, ", centered ", norm.centered, ", affine ", affine));
  const auto width = static_cast<double>(rows.width);
  const Floats x = random_floats(rows.count * rows.width, 1, 2, offset);
  const Floats g = random_floats(rows.count * rows.width, 2);
  const Floats weight = affine ? random_floats(rows.width, 3) : Floats(rows.width, 1);
  const Floats bias = affine ? random_floats(rows.width, 4) : Floats(rows.width, 0);

  const Doubles mean = row_sums(rows, [&](int64_t i) { return norm.centered ? x[i] / width : 0; });
  const Doubles variance =
      row_sums(rows, [&](int64_t i) { return std::pow(x[i] - mean[i / rows.width], 2) / width; });
  const auto deviation = [&](int64_t row) { return std::sqrt(variance[row] + norm.eps); };
  const Doubles unit =
      tabulate(rows, [&](int64_t i, int64_t row) { return (x[i] - mean[row]) / deviation(row); });
  const Doubles y = tabulate(
      rows, [&](int64_t i, int64_t) { return unit[i] * weight[i % rows.width] + bias[i % rows.width]; });
  const Doubles dunit =
      tabulate(rows, [&](int64_t i, int64_t) { return static_cast<double>(g[i]) * weight[i % rows.width]; });
  const Doubles dmean = row_sums(rows, [&](int64_t i) { return norm.centered ? dunit[i] / width : 0; });
  const Doubles along = row_sums(rows, [&](int64_t i) { return dunit[i] * unit[i] / width; });
  const Doubles dx = tabulate(rows, [&](int64_t i, int64_t row) {
    return (dunit[i] - dmean[row] - unit[i] * along[row]) / deviation(row);
  });
  Doubles dweight(rows.width);
  Doubles dbias(rows.width);
  for (size_t i = 0; i < x.size(); ++i) {
    dweight[i % rows.width] += g[i] * unit[i];
    dbias[i % rows.width] += g[i];
  }

  const float* weight_data = affine ? weight.data() : nullptr;
  in_every_configuration([&] {
    std::vector results{
        x, g, unwritten(rows.width), unwritten(rows.width), unwritten(x.size()), unwritten(rows.width)};
    norm_forward(norm, results[0].data(), weight_data, affine ? bias.data() : nullptr, results[0].data());
    norm_backward(norm, results[1].data(), x.data(), weight_data, results[1].data(), results[2].data(),
                  results[3].data());
    norm_backward(norm, g.data(), x.data(), weight_data, results[4].data(), nullptr, nullptr);
    norm_backward(norm, g.data(), x.data(), weight_data, nullptr, results[5].data(), nullptr);
    EXPECT_TRUE(close(results[0], y, 1e-6));
    EXPECT_TRUE(close(results[1], dx, 1e-5));
    EXPECT_TRUE(close(results[2], dweight, 1e-5));
    EXPECT_TRUE(close(results[3], dbias, 1e-5));
    EXPECT_EQ(results[4], results[1]);
    EXPECT_EQ(results[5], results[2]);
    return results;
  });
}

TEST(Norm, MatchesPlainLoops) {
  for (const Rows rows : kShapes) {
    for (const bool centered : {true, false}) {
      for (const bool affine : {true, false})
        check_norm({.rows = rows, .centered = centered, .eps = 1e-3F}, 0.5F, affine);
    }
  }
}

TEST(Norm, LosesNoPrecisionToALargeMean) {
  for (const Rows rows : kShapes) check_norm({.rows = rows, .eps = 1e-5F}, 1e5F, true);
}

template <class Label>
void check_cross_entropy(Rows rows, float smoothing) {
  SCOPED_TRACE(concat(rows.count, " x ", rows.width, ", smoothing ", smoothing));
  constexpr Label kIgnored = -100;
  const CrossEntropy entropy{
      .rows = rows, .label_dtype = dtype_of<Label>, .ignore_index = kIgnored, .smoothing = smoothing};
  Floats logits = random_floats(rows.count * rows.width, 1, 6, 3);
  const Floats g = random_floats(rows.count, 2);
  std::vector<Label> labels(rows.count);
  for (int64_t row = 0; row < rows.count; ++row) {
    labels[row] = row % 3 == 1 || rows.width == 0 ? kIgnored : static_cast<Label>(row * 11 % rows.width);
  }
  if (smoothing == 0 && logits.size() > 2) logits[1] = -kInf;

  const Doubles log_p = log_softmax(rows, logits);
  const Doubles target = tabulate(rows, [&](int64_t i, int64_t row) {
    if (labels[row] == kIgnored) return 0.0;
    return smoothing / static_cast<double>(rows.width) + (i % rows.width == labels[row] ? 1 - smoothing : 0);
  });
  const Doubles loss = row_sums(rows, [&](int64_t i) { return target[i] == 0 ? 0 : -target[i] * log_p[i]; });
  const Doubles lse = row_sums(
      rows, [&](int64_t i) { return i % rows.width == labels[i / rows.width] ? logits[i] - log_p[i] : 0; });
  const Doubles dlogits = tabulate(rows, [&](int64_t i, int64_t row) {
    return labels[row] == kIgnored ? 0 : g[row] * (std::exp(log_p[i]) - target[i]);
  });
  in_every_configuration([&] {
    std::vector results{unwritten(rows.count), unwritten(rows.count), logits};
    cross_entropy_forward(entropy, logits.data(), labels.data(), results[0].data(), results[1].data());
    cross_entropy_backward(entropy, g.data(), results[2].data(), labels.data(), results[1].data(),
                           results[2].data());
    EXPECT_TRUE(close(results[0], loss, 1e-6));
    EXPECT_TRUE(close(results[1], lse, 1e-6));
    EXPECT_TRUE(close(results[2], dlogits, 1e-6));
    return results;
  });
}

TEST(CrossEntropy, MatchesPlainLoops) {
  for (const Rows rows : kShapes) {
    check_cross_entropy<int32_t>(rows, 0);
    check_cross_entropy<int64_t>(rows, 0.1F);
  }
}

}  // namespace
}  // namespace weft::detail::cpu
