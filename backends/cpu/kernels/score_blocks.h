#pragma once

#include <weft/backends/cpu/kernels/attention.h>

#include <cstdint>

// The steps of attention that lie between its matrix products.
namespace weft::detail::cpu {

/// Scores with a row for each key and a column for each query. That way round, a vector holds several
/// queries, so softmax never sums across lanes, and keys and values are read without being transposed.
///
/// Rows, and the arrays with one element for each query, are padded to whole vectors.
struct ScoreBlock {
  float* data = nullptr;
  int64_t keys = 0;
  int64_t queries = 0;
  int64_t stride = 0;
};

/// Whether a mask, converted to f32, lets any score through.
bool any_visible(ScoreBlock mask, MaskKind kind);

/// `mask` is converted to f32 and laid out as the scores are.
void apply_mask(ScoreBlock scores, const float* mask, MaskKind kind);

/// Hides from each query i the keys after i + `lead`.
void hide_future(ScoreBlock scores, int64_t lead);

/// A softmax over the keys so far, for each query (Milakov and Gimelshein, arXiv 1805.02867).
struct RunningSoftmax {
  float* largest = nullptr;  ///< Starts at -inf.
  float* total = nullptr;    ///< Of the weights e^(score - largest).
  ScoreBlock values;         ///< The weighted sum of values, with a row for each feature.
};

/// Turns scores into weights, and rescales the sums so far to match. The caller adds the weighted values.
void absorb_scores(ScoreBlock scores, const RunningSoftmax& softmax);

/// Divides the values by the total. Writes the two terms of the log-sum-exp, which are not padded.
void finish_softmax(const RunningSoftmax& softmax, float* largest, float* log_total);

/// Turns one query's contiguous scores into probabilities, and gives the two terms of their log-sum-exp.
void normalize_scores(float* scores, int64_t keys, float& largest, float& log_total);

/// expected[i] = g[i] · out[i], which is the mean of query i's weight cotangents under its weights.
void expected_cotangents(const float* g, int64_t g_stride, const float* out, int64_t out_stride,
                         int64_t queries, int64_t width, float* expected);

/// Turns scores into probabilities, and the probabilities' `cotangents` into those of the scores.
void differentiate_scores(ScoreBlock scores, float* cotangents, const float* largest, const float* log_total,
                          const float* expected);

}  // namespace weft::detail::cpu
