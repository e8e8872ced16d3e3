#pragma once

#include <weft/core/function_ref.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/safetensors_header.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

// A file is the header's length as 8 bytes, the header, then every tensor's elements with no gaps.
// Errors from here give the cause alone.
namespace weft::detail {

/// The header's JSON, unparsed.
std::string read_safetensors_json(const InputFile& file);

/// Reads the tensors of a file that outlives it, one at a time.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const InputFile& file) : SafetensorsReader(file, read_safetensors_json(file)) {}
  SafetensorsReader(const InputFile& file, std::string_view json);

  const SafetensorsHeader& header() const { return header_; }
  /// Where in the file the tensors' offsets count from.
  int64_t data_start() const { return data_start_; }
  /// Onto the default device.
  Tensor read(const StoredTensor& stored) const;

 private:
  const InputFile& file_;
  int64_t data_start_;
  SafetensorsHeader header_;
};

/// What to write, in order.
struct SafetensorsLayout {
  std::string start;  // the header's length and the header
  /// The widest elements come first, which aligns every tensor for readers that map the file. Tensors of one
  /// width keep their order.
  std::vector<const State::Entry*> entries;
};

SafetensorsLayout lay_out_safetensors(const State& state, const io::Metadata& metadata);

/// Shows `use` the entry's elements. They are copied only if they are on another device.
void with_host_bytes(const State::Entry& entry, FunctionRef<void(std::span<const std::byte>)> use);

}  // namespace weft::detail
