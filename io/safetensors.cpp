#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/file.h>
#include <weft/io/safetensors.h>
#include <weft/io/safetensors_header.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

// A file is the header's length as 8 bytes, the header, then every tensor's elements with no gaps.
namespace weft::io {
namespace {

using detail::InputFile;
using detail::SafetensorsHeader;
using detail::StoredTensor;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit

/// Runs `work`, and puts the operation and the file in front of any error's cause.
template <class Work>
auto naming_file(std::string_view complaint, const FilePath& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(complaint, " \"", path.string(), "\": ", error.what());
  }
}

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

class Reader {
 public:
  explicit Reader(const FilePath& path)
      : file_(path.string()),
        data_start_(kLengthBytes + read_header_length(file_)),
        header_(detail::parse_safetensors_header(file_.read_text(kLengthBytes, data_start_ - kLengthBytes),
                                                 file_.size() - data_start_)) {}

  const Metadata& metadata() const { return header_.metadata; }

  State read_all() const {
    State state;
    for (const StoredTensor& stored : header_.tensors) {
      const auto fill = [&](std::span<std::byte> elements) { read(stored, elements); };
      state.set(stored.name, from_bytes(stored.shape, stored.type.dtype, fill));
    }
    return state;
  }

 private:
  void read(const StoredTensor& stored, std::span<std::byte> elements) const {
    file_.read(data_start_ + stored.offset, elements.first(stored.bytes()));
    if (stored.type.name == "I8") widen_in_place<int8_t>(elements);
    if (stored.type.name == "I16") widen_in_place<int16_t>(elements);
    if (stored.type.name == "U16") widen_in_place<uint16_t>(elements);
    if (stored.type.dtype == DType::bool_) {
      // Kernels rely on a bool being 0 or 1.
      for (std::byte& element : elements) element = std::min(element, std::byte{1});
    }
  }

  /// Turns the `Narrow` values at the start of `elements` into the i32 values that fill it. Going from the
  /// last to the first, each is read before it is overwritten.
  template <class Narrow>
  static void widen_in_place(std::span<std::byte> elements) {
    for (size_t i = elements.size() / sizeof(int32_t); i-- > 0;) {
      Narrow narrow = 0;
      std::memcpy(&narrow, &elements[i * sizeof(Narrow)], sizeof(Narrow));
      const int32_t wide{narrow};
      std::memcpy(&elements[i * sizeof(int32_t)], &wide, sizeof(int32_t));
    }
  }

  InputFile file_;
  int64_t data_start_;
  SafetensorsHeader header_;
};

/// Gives each tensor its offset, and returns them in that order. The widest elements come first, which
/// aligns every tensor for readers that map the file.
std::vector<const StoredTensor*> place(std::vector<StoredTensor>& tensors) {
  std::vector<const StoredTensor*> order;
  int64_t offset = 0;
  for (const int64_t element_size : {8, 4, 2, 1}) {
    for (StoredTensor& tensor : tensors) {
      if (tensor.type.size != element_size) continue;
      tensor.offset = offset;
      offset += tensor.bytes();
      order.push_back(&tensor);
    }
  }
  return order;
}

void write_file(const FilePath& path, const State& state, const Metadata& metadata) {
  SafetensorsHeader header{.metadata = metadata};
  for (const auto& [name, value] : state) {
    header.tensors.push_back(
        {.name = name, .type = detail::stored_type_of(value.dtype()), .shape = value.shape()});
  }
  const std::vector<const StoredTensor*> order = place(header.tensors);
  const std::string text = detail::format_safetensors_header(header);
  const uint64_t length = text.size();
  if (length > kLongestHeader)
    fail("its header would have ", length, " bytes, and the limit is ", kLongestHeader);

  detail::AtomicFile file(path.string());
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(std::as_bytes(std::span(text)));
  for (const StoredTensor* stored : order) {
    const Tensor on_host = to(state.at(stored->name), Device::cpu());
    const void* elements = detail::data_of(detail::concat("tensor \"", stored->name, "\""), on_host);
    file.write({static_cast<const std::byte*>(elements), static_cast<size_t>(on_host.bytes())});
  }
  file.commit();
}

}  // namespace

void save_safetensors(const FilePath& path, const State& state, const Metadata& metadata) {
  naming_file("save_safetensors: cannot write", path, [&] { write_file(path, state, metadata); });
}

State load_safetensors(const FilePath& path) {
  return naming_file("load_safetensors: cannot read", path, [&] { return Reader(path).read_all(); });
}

Metadata load_safetensors_metadata(const FilePath& path) {
  return naming_file("load_safetensors_metadata: cannot read", path, [&] { return Reader(path).metadata(); });
}

}  // namespace weft::io
