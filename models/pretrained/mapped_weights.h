#pragma once

#include <weft/core/tensor.h>
#include <weft/io/detail/safetensors_header.h>
#include <weft/io/hub.h>
#include <weft/models/pretrained/weight_format.h>

#include <memory>
#include <vector>

namespace weft::detail {

class FileMapping;

/// A tensor of a safetensors file that is mapped into memory.
struct MappedWeight {
  StoredTensor stored;
  std::shared_ptr<const FileMapping> mapping;
  std::byte* elements = nullptr;

  /// The floats that `layout` describes, on the CPU. If they are stored just so, and aligned, the result
  /// refers to the mapping: each page is read when it is first used, and copied when it is first written.
  Tensor read(const WeightLayout& layout) const;
};

/// The shape of the tensor that holds a weight of `shape`.
Shape stored_shape(const Shape& shape, const WeightLayout& layout);

/// The tensors of model.safetensors, or of the shards that model.safetensors.index.json lists.
std::vector<MappedWeight> map_weights(const io::ModelFiles& files);

}  // namespace weft::detail
