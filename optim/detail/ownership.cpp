#include <weft/optim/detail/ownership.h>

#include <algorithm>
#include <numeric>

namespace weft::detail {
namespace {

OwnershipCost operator+(const OwnershipCost& a, const OwnershipCost& b) {
  return {a.bytes + b.bytes, a.operations + b.operations};
}

}  // namespace

// The costliest first, each to the rank that it leaves least busy (Graham, "Bounds on multiprocessing timing
// anomalies", 1969).
std::vector<int> balance_owners(std::span<const OwnershipCost> costs, int ranks) {
  OwnershipCost total{1, 1};  // never divides by 0
  for (const OwnershipCost& cost : costs) total = total + cost;
  const auto share = [&](const OwnershipCost& cost) {
    return std::max(cost.bytes / total.bytes, cost.operations / total.operations);
  };

  std::vector<size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return share(costs[i]); });

  std::vector<int> owners(costs.size());
  std::vector<OwnershipCost> loads(ranks);
  for (const size_t i : order) {
    const auto least = std::ranges::min_element(
        loads, {}, [&](const OwnershipCost& load) { return share(load + costs[i]); });
    *least = *least + costs[i];
    owners[i] = static_cast<int>(least - loads.begin());
  }
  return owners;
}

}  // namespace weft::detail
