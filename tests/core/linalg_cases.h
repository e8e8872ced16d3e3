#pragma once

#include "core/op_cases.h"

namespace weft::test {

/// The rows of `op_cases()` for linear algebra.
std::vector<OpCase> linalg_cases();

}  // namespace weft::test
