#pragma once

#include <weft/core/ops.h>
#include <weft/graph/module/rngs.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/io/progress.h>
#include <weft/io/safetensors.h>
