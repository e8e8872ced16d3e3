#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/execution.h"

// One table of small uses of every op. The back ends are compared on it and its gradients are checked, so a
// new op needs only a new row.
namespace weft::test {

/// What the letters in an `InputSpec` stand for.
struct Sizes {
  int64_t m;
  int64_t n;
};

enum class Content : uint8_t {
  // In the dtype under test.
  any,       // normal floats, or integers from the dtype's whole range
  positive,  // from 0.25 to 4
  coarse,    // few distinct values: ties are common, and sums are exact in any order
  near_one,  // whose long products stay finite
  // In a dtype of their own.
  mask,
  row,     // i32 positions below m, negative ones too
  column,  // i64 positions below n
  key,
};

struct InputSpec {
  std::string_view axes;  // one character per axis: m, n or a digit
  Content content = Content::any;
};

/// What a case promises, and what it is excused from.
enum CaseFlags : uint8_t {
  kRounded = 0,
  kBitExact = 1,       // every back end gives the same numbers
  kNeedsElements = 2,  // it is an error on some empty input
  kNoDifferences = 4,  // finite differences cannot see its gradient
};

struct OpCase {
  std::string_view name;
  std::span<const DType> dtypes;
  std::vector<InputSpec> inputs;
  Tensor (*apply)(const TensorList&);
  int flags = kRounded;

  bool has(CaseFlags flag) const { return (flags & flag) != 0; }
  bool takes(DType dtype) const { return std::ranges::find(dtypes, dtype) != dtypes.end(); }
  bool is_differentiable() const { return takes(f64) && !has(kNoDifferences); }
  TensorList make_inputs(Inputs& source, Sizes sizes, DType dtype) const;
  /// The same in f64, with no ties, where finite differences would straddle a kink.
  TensorList make_smooth_inputs(Inputs& source, Sizes sizes) const;
};

const std::vector<OpCase>& op_cases();

}  // namespace weft::test
