#include "support/named_optimizer.h"

#include <weft/optim/muon.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/schedules.h>
#include <weft/optim/shampoo.h>
#include <weft/optim/soap.h>

#include <algorithm>
#include <array>

namespace support {
namespace {

using namespace weft;
using optim::Hyper;

struct Recipe {
  std::string_view name;
  double learning_rate;
  optim::Transformation (*make)(const Hyper& rate);
};

constexpr std::array kRecipes{
    Recipe{"sgd", 0.3,
           [](const Hyper& rate) {
             return optim::sgd({.learning_rate = rate, .momentum = 0.9, .nesterov = true});
           }},
    Recipe{"adam", 1e-3, [](const Hyper& rate) { return optim::adam({.learning_rate = rate, .b2 = 0.99}); }},
    Recipe{"adamw", 1e-3,
           [](const Hyper& rate) {
             return optim::adamw(
                 {.learning_rate = rate, .b2 = 0.99, .weight_decay = 0.1, .decay_vectors = false});
           }},
    Recipe{"adagrad", 1e-2, [](const Hyper& rate) { return optim::adagrad({.learning_rate = rate}); }},
    Recipe{"rmsprop", 1e-3, [](const Hyper& rate) { return optim::rmsprop({.learning_rate = rate}); }},
    Recipe{"adafactor", 2e-2, [](const Hyper& rate) { return optim::adafactor({.learning_rate = rate}); }},
    Recipe{"lion", 3e-4,
           [](const Hyper& rate) {
             return optim::lion({.learning_rate = rate, .weight_decay = 0.3, .decay_vectors = false});
           }},
    Recipe{"lamb", 2e-2,
           [](const Hyper& rate) {
             return optim::lamb(
                 {.learning_rate = rate, .b2 = 0.99, .weight_decay = 0.1, .decay_vectors = false});
           }},
    Recipe{"muon", 3e-3,
           [](const Hyper& rate) {
             // A row of an embedding is looked up, not multiplied, so its singular values mean little.
             return optim::partition(
                 {{path("tokens.*") || path("positions.*"),
                   optim::adamw({.learning_rate = rate, .b2 = 0.99, .weight_decay = 0.1})},
                  {everything, optim::muon({.learning_rate = rate,
                                            .weight_decay = 0.1,
                                            .scale = optim::MuonScale::match_adamw,
                                            .b2 = 0.99,
                                            .decay_vectors = false})}});
           }},
    Recipe{"shampoo", 3e-3,
           [](const Hyper& rate) {
             return optim::shampoo(
                 {.learning_rate = rate, .b2 = 0.99, .weight_decay = 0.1, .decay_vectors = false});
           }},
    Recipe{"soap", 3e-3,
           [](const Hyper& rate) {
             return optim::soap(
                 {.learning_rate = rate, .b2 = 0.99, .weight_decay = 0.1, .decay_vectors = false});
           }},
};

const Recipe& recipe_of(std::string_view name) {
  const auto* recipe = std::ranges::find(kRecipes, name, &Recipe::name);
  if (recipe == kRecipes.end()) {
    fail("there is no optimizer '", name, "'; choose one of ", detail::join(optimizer_names()));
  }
  return *recipe;
}

}  // namespace

std::vector<std::string> optimizer_names() {
  std::vector<std::string> names(kRecipes.size());
  std::ranges::transform(kRecipes, names.begin(), &Recipe::name);
  return names;
}

double default_learning_rate(std::string_view name) { return recipe_of(name).learning_rate; }

optim::Transformation named_optimizer(std::string_view name, double learning_rate, int64_t steps) {
  const auto schedule = optim::warmup_cosine_schedule({.peak = learning_rate,
                                                       .warmup_steps = std::min<int64_t>(100, steps / 20),
                                                       .total_steps = steps,
                                                       .end = learning_rate / 10});
  return optim::chain(optim::clip_by_global_norm(1.0), recipe_of(name).make(schedule));
}

}  // namespace support
