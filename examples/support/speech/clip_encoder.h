#pragma once

#include <weft/graph/transforms/jit.h>
#include <weft/models/whisper.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "support/speech/clips.h"

namespace support {

/// Runs a frozen encoder, which is most of the work, only once for each clip, as far as memory allows.
class ClipEncoder {
 public:
  /// `model` must outlive it. Once `cache_bytes` are taken, other clips are encoded each time: every epoch
  /// reads them all, so evicting one for another would gain nothing.
  ClipEncoder(const weft::models::Whisper& model, int64_t cache_bytes);

  /// [1, positions, d_model]
  weft::Tensor operator()(const Clip& clip);

  /// How often the encoder has run.
  int64_t runs() const { return runs_; }
  double compile_seconds() const { return encode_.stats().compile_seconds; }

 private:
  const weft::models::Whisper& model_;
  weft::Jitted<std::function<weft::Tensor(const weft::Tensor&)>> encode_;
  std::map<std::string, weft::Tensor> cache_;  // by file
  int64_t free_bytes_;
  int64_t runs_ = 0;
};

}  // namespace support
