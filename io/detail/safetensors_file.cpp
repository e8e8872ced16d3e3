#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/detail/safetensors_file.h>
#include <weft/io/detail/stored_array.h>

#include <algorithm>
#include <array>
#include <bit>

namespace weft::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit

/// Only for a file already known to be bad: a good one may begin with any bytes, such as a pickle's.
void reject_other_formats(const InputFile& file) {
  struct Format {
    std::string_view start, advice;
  };
  static constexpr auto kFormats = std::to_array<Format>({
      {"version ", "it is a Git LFS pointer, not the weights; fetch them with `git lfs pull`"},
      {"PK\x03\x04",
       "it is a zip archive, as torch.save writes; convert it with safetensors.torch.save_file"},
      {"\x80\x02\x8a", "it is a pickle, as torch.save wrote; convert it with safetensors.torch.save_file"},
      {"\x80\x04\x95", "it is a Python pickle; convert it with Python's safetensors package"},
      {"\x80\x05\x95", "it is a Python pickle; convert it with Python's safetensors package"},
      {"GGUF", "it is a GGUF file; use the model's safetensors release"},
      {"<!", "it is a web page, not the weights; download the raw file"},
  });
  const std::string start = file.read_text(0, kLengthBytes);
  for (const Format& format : kFormats) {
    if (start.starts_with(format.start)) fail(format.advice);
  }
}

int64_t read_header_length(const InputFile& file) {
  if (file.size() < kLengthBytes) {
    fail("it has ", file.size(), " bytes, too few for the ", kLengthBytes, " that give its header's length");
  }
  uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  const auto available = static_cast<uint64_t>(file.size() - kLengthBytes);
  if (length <= std::min(kLongestHeader, available)) return static_cast<int64_t>(length);

  reject_other_formats(file);
  if (length > kLongestHeader) {
    fail("it is not a safetensors file: its header would have ", length, " bytes, and the limit is ",
         kLongestHeader);
  }
  fail("it is truncated: its header needs ", length, " bytes, but only ", available, " are there");
}

}  // namespace

std::string read_safetensors_json(const InputFile& file) {
  return file.read_text(kLengthBytes, read_header_length(file));
}

SafetensorsReader::SafetensorsReader(const InputFile& file, std::string_view json)
    : file_(file),
      data_start_(kLengthBytes + std::ssize(json)),
      header_(parse_safetensors_header(json, file.size() - data_start_)) {}

Tensor SafetensorsReader::read(const StoredTensor& stored) const {
  return from_bytes(stored.shape, stored.type.dtype, [&](std::span<std::byte> elements) {
    file_.read(data_start_ + stored.offset, elements.first(stored.bytes()));
    if (stored.type.name == "I8") widen_in_place<int8_t>(elements);
    if (stored.type.name == "I16") widen_in_place<int16_t>(elements);
    if (stored.type.name == "U16") widen_in_place<uint16_t>(elements);
  });
}

SafetensorsLayout lay_out_safetensors(const State& state, const io::Metadata& metadata) {
  SafetensorsHeader header{.metadata = metadata};
  for (const auto& [name, value] : state) {
    header.tensors.push_back({.name = name, .type = stored_type_of(value.dtype()), .shape = value.shape()});
  }

  SafetensorsLayout layout;
  int64_t offset = 0;
  for (const int64_t element_size : {8, 4, 2, 1}) {
    for (size_t position = 0; const State::Entry& entry : state) {
      StoredTensor& stored = header.tensors[position++];
      if (stored.type.size != element_size) continue;
      stored.offset = offset;
      offset += stored.bytes();
      layout.entries.push_back(&entry);
    }
  }

  const std::string json = format_safetensors_header(header);
  const uint64_t length = json.size();
  if (length > kLongestHeader)
    fail("its header would have ", length, " bytes, and the limit is ", kLongestHeader);
  layout.start.assign(reinterpret_cast<const char*>(&length), kLengthBytes).append(json);
  return layout;
}

void with_host_bytes(const State::Entry& entry, FunctionRef<void(std::span<const std::byte>)> use) {
  const Tensor on_host = to(entry.value, Device::cpu());
  const void* elements = data_of(concat("tensor \"", entry.path, "\""), on_host);
  use({static_cast<const std::byte*>(elements), static_cast<size_t>(on_host.bytes())});
}

}  // namespace weft::detail
