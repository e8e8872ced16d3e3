#include <weft/models/pretrained/sampling.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::detail {
namespace {

struct Candidate {
  int32_t token;
  double weight;  // in proportion to its probability
};

bool is_likelier(const Candidate& a, const Candidate& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
}

double total_weight(std::span<const Candidate> candidates) {
  return std::accumulate(candidates.begin(), candidates.end(), 0.0,
                         [](double total, const Candidate& next) { return total + next.weight; });
}

void keep_top_k(std::vector<Candidate>& candidates, int64_t count) {
  if (count == 0 || count >= std::ssize(candidates)) return;
  std::ranges::partial_sort(candidates, candidates.begin() + count, is_likelier);
  candidates.resize(count);
}

void keep_top_p(std::vector<Candidate>& candidates, double share) {
  if (share == 1) return;
  double wanted = share * total_weight(candidates);
  // A heap orders only as many as are kept, which is seldom more than a small part of the vocabulary.
  const auto is_less_likely = [](const Candidate& a, const Candidate& b) { return is_likelier(b, a); };
  std::ranges::make_heap(candidates, is_less_likely);
  auto first_kept = candidates.end();
  do {
    std::pop_heap(candidates.begin(), first_kept--, is_less_likely);
    wanted -= first_kept->weight;
  } while (wanted > 0 && first_kept != candidates.begin());
  candidates.erase(candidates.begin(), first_kept);
}

}  // namespace

int32_t choose_token(std::span<const float> logits, const models::GenerationOptions& options, double draw) {
  const auto likeliest = std::ranges::max_element(logits);
  if (std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); }) ||
      !std::isfinite(*likeliest)) {
    fail("generate: the logits hold NaN or infinity, or every token is suppressed; ",
         "check the weights, and use f32 or bf16 if f16 overflows");
  }
  const double temperature = options.temperature.value_or(options.top_k > 0 || options.top_p < 1 ? 1 : 0);
  if (temperature == 0) return static_cast<int32_t>(likeliest - logits.begin());

  std::vector<Candidate> candidates;
  candidates.reserve(logits.size());
  for (int32_t token = 0; token < std::ssize(logits); ++token) {
    const double weight = std::exp((double{logits[token]} - double{*likeliest}) / temperature);
    if (weight > 0) candidates.push_back({token, weight});
  }
  keep_top_k(candidates, options.top_k);
  keep_top_p(candidates, options.top_p);

  double remaining = draw * total_weight(candidates);
  for (const auto& [token, weight] : candidates) {
    remaining -= weight;
    if (remaining < 0) return token;
  }
  return candidates.back().token;  // rounding left a sliver over
}

}  // namespace weft::detail
