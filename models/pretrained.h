#pragma once

#include <weft/core/dtype.h>
#include <weft/graph/module/update.h>
#include <weft/io/hub.h>

#include <cstdint>

namespace weft::models {

/// What every model's `from_pretrained` takes. The model is made on the default device, in `Mode::eval`.
struct PretrainedOptions {
  /// The weights' dtype, whatever the files hold. bf16 halves the memory, for inference.
  DType dtype = DType::f32;
  /// Seeds dropout, and a head that the files lack.
  uint64_t seed = 0;
  /// Receives the paths of the weights that start at random, and the names in the files that the model has no
  /// use for. If it is null, they are listed on standard error.
  LoadReport* report = nullptr;
  /// The revision, cache and token, for a name on the hub.
  io::HubOptions hub;
};

}  // namespace weft::models
