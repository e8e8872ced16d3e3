#pragma once

#include <weft/core/dtype.h>
#include <weft/core/shape.h>
#include <weft/io/safetensors.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The JSON that says where each tensor lies in a safetensors file.
namespace weft::detail {

/// An element type as files name it.
struct StoredType {
  std::string_view name;
  int64_t size = 0;          // of one element in the file
  DType dtype = DType::f32;  // wider than `size` for the types that Weft lacks
};

StoredType stored_type_of(DType dtype);

struct StoredTensor {
  std::string name;
  StoredType type;
  Shape shape;
  int64_t offset = 0;  // from the end of the header

  int64_t bytes() const { return shape.elements() * type.size; }
};

struct SafetensorsHeader {
  std::vector<StoredTensor> tensors;  // in the order that the JSON lists them
  io::Metadata metadata;
};

/// Throws unless the tensors cover the `data_bytes` that follow the header exactly, so that nothing it
/// returns can ask for much more memory than the file's size.
SafetensorsHeader parse_safetensors_header(std::string_view text, int64_t data_bytes);

/// Padded with spaces to a multiple of 8 bytes, which keeps the data aligned.
std::string format_safetensors_header(const SafetensorsHeader& header);

}  // namespace weft::detail
