#include "support/speech/clip_encoder.h"

#include <weft/core/ops/movement.h>

namespace support {

using namespace weft;

ClipEncoder::ClipEncoder(const models::Whisper& model, int64_t cache_bytes)
    : model_(model),
      encode_(jit(std::function(
          [&model](const Tensor& features) { return model.encode(expand_dims(features, 0)); }))),
      free_bytes_(cache_bytes) {}

Tensor ClipEncoder::operator()(const Clip& clip) {
  if (const auto found = cache_.find(clip.file); found != cache_.end()) return found->second;

  const Tensor encoded = encode_(model_.features(load_speech(clip.file)));
  ++runs_;
  const int64_t bytes = encoded.size() * size_of(encoded.dtype());
  if (bytes <= free_bytes_) {
    free_bytes_ -= bytes;
    cache_.emplace(clip.file, encoded);
  }
  return encoded;
}

}  // namespace support
