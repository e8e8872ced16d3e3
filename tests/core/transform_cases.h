#pragma once

#include "core/op_cases.h"

namespace weft::test {

/// The rows of `op_cases()` for the ops that own subgraphs.
std::vector<OpCase> transform_cases();

}  // namespace weft::test
