#pragma once

#include <weft/core/backend.h>

/// The back end for GPU number `index`: all that the rest of Weft looks up in this library. Throws, saying
/// what is missing, if there is no such GPU.
extern "C" weft::detail::Backend* weft_cuda_backend(int index);
