#pragma once

#include "core/trials.h"

namespace weft::test {

Trial make_program_trial(uint64_t seed);
Trial make_program_gradient_trial(uint64_t seed);

/// Calls a compiled program, whose first results replace its first inputs, four times.
void check_program_updates(uint64_t seed);

}  // namespace weft::test
