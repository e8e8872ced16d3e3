#pragma once

#include <weft/core/ops/activations.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/attention.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/cross_entropy.h>
#include <weft/core/ops/debug.h>
#include <weft/core/ops/indexing.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/math.h>
#include <weft/core/ops/matmul.h>
#include <weft/core/ops/movement.h>
#include <weft/core/ops/normalization.h>
#include <weft/core/ops/random.h>
#include <weft/core/ops/reduction.h>
#include <weft/core/ops/sorting.h>
