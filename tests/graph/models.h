#pragma once

#include <weft/core/ops.h>
#include <weft/graph/module/rngs.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>

#include <string>
#include <vector>

// Models small enough to work out by hand.
namespace weft::test {

inline Tensor number(double value) { return full({}, value); }

inline std::vector<std::string> paths_in(const State& state) {
  std::vector<std::string> paths;
  for (const auto& [path, value] : state) paths.push_back(path);
  return paths;
}

/// weight * x + bias, element by element.
struct Affine {
  Param weight{tensor<float>({2, 3})};
  Param bias{tensor<float>({10, 20})};

  Tensor operator()(const Tensor& x) const { return weight.value() * x + bias.value(); }
};

struct Product {
  Param a, b;

  Tensor operator()() const { return a.value() * b.value(); }
};

inline Product tied_product(double value) {
  const Param shared(number(value));
  return {shared.share(), shared.share()};
}

/// Doubles its input while it trains.
struct Switch {
  ModeFlag mode;

  Tensor operator()(const Tensor& x) const { return mode.training() ? 2 * x : x; }
};

struct AdapterParam : Param {
  using Param::Param;
};

/// One leaf of each sort.
struct Network {
  std::vector<Affine> layers = std::vector<Affine>(2);
  AdapterParam adapter{number(5)};
  BatchStat mean{number(0)};
  Cache keys{zeros({2})};
  Tensor table = tensor<float>({7, 8});
  Rngs rngs{1};
  Switch gate;
  int depth = 2;
};

}  // namespace weft::test
