#pragma once

#include <span>
#include <vector>

namespace weft::detail {

/// What a parameter asks of the rank that owns it.
struct OwnershipCost {
  double bytes = 0;
  double operations = 0;  // in an average step
};

/// An owner for each of `costs`, such that the busiest of `ranks` has little more than its share of either.
/// The same costs always give the same owners.
std::vector<int> balance_owners(std::span<const OwnershipCost> costs, int ranks);

}  // namespace weft::detail
