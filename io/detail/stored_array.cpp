#include <weft/core/ops/creation.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/stored_array.h>

#include <algorithm>
#include <array>

namespace weft::detail {
namespace {

using namespace std::string_view_literals;

void require_fits_i64(std::span<const std::byte> elements) {
  for (size_t top = sizeof(uint64_t) - 1; top < elements.size(); top += sizeof(uint64_t)) {
    if (elements[top] >= std::byte{0x80}) fail("it holds a uint64 that is too large for i64");
  }
}

}  // namespace

std::optional<DType> StoredElement::dtype() const {
  if (kind == 'b' && size == 1) return DType::bool_;
  if (kind == 'u' && size == 1) return DType::u8;
  if (kind == 'u' && size == 4) return DType::u32;
  if (kind == 'u' || kind == 'i') {
    if (size == 1 || size == 2 || size == 4) return DType::i32;
    if (size == 8) return DType::i64;
  }
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
    if (kind == 'f' && size == size_of(dtype)) return dtype;
  }
  return std::nullopt;
}

int64_t stored_bytes(const Shape& shape, const StoredElement& element) {
  check_sizes("its header is damaged", shape);
  return shape.elements() * element.size;
}

void require_stored_bytes(const Shape& shape, const StoredElement& element, int64_t available) {
  const int64_t needed = stored_bytes(shape, element);
  if (available < needed) {
    fail("it is truncated: shape ", shape, " needs ", needed, " bytes, but only ", available, " are there");
  }
  if (available > needed) {
    fail("it is damaged: more data follows the ", needed, " bytes that shape ", shape, " needs");
  }
}

Tensor read_elements(const Shape& shape, const StoredElement& element,
                     FunctionRef<void(std::span<std::byte>)> read) {
  require_room_for(shape.elements() * size_of(element.dtype().value()));
  return from_bytes(shape, element.dtype().value(), [&](std::span<std::byte> elements) {
    const std::span stored = elements.first(stored_bytes(shape, element));
    read(stored);
    if (element.order != std::endian::native && element.size > 1) {
      for (auto at = stored.begin(); at != stored.end(); at += element.size)
        std::reverse(at, at + element.size);
    }
    if (element.kind == 'i' && element.size == 1) widen_in_place<int8_t>(elements);
    if (element.kind == 'i' && element.size == 2) widen_in_place<int16_t>(elements);
    if (element.kind == 'u' && element.size == 2) widen_in_place<uint16_t>(elements);
    if (element.kind == 'u' && element.size == 8) require_fits_i64(elements);
  });
}

void fail_wrong_format(std::string_view start, std::string_view expected) {
  struct Format {
    size_t offset;
    std::string_view mark, name;
  };
  static constexpr auto kFormats = std::to_array<Format>({
      {0, "version ", "a Git LFS pointer (fetch the file with `git lfs pull`)"},
      {0, "PK\x03\x04", "a zip archive such as .npz (unpack it first)"},
      {0, "\x1f\x8b", "a gzip archive (unpack it first)"},
      {0, "<!", "a web page"},
      {0, "<html", "a web page"},
      {0, "\x93NUMPY", "a .npy file"},
      {0, "\x89PNG\r\n\x1a\n", "a PNG image"},
      {0, "\xff\xd8\xff", "a JPEG image"},
      {0, "II*\0"sv, "a TIFF image"},
      {0, "MM\0*"sv, "a TIFF image"},
      {0, "GIF8", "a GIF image"},
      {0, "BM", "a BMP image"},
      {8, "WEBP", "a WebP image"},
      {4, "ftyp", "a HEIC or AVIF image, or a video"},
  });
  if (start.empty()) fail("it is empty");
  for (const auto& [offset, mark, name] : kFormats) {
    if (start.substr(std::min(offset, start.size())).starts_with(mark))
      fail("it is ", name, ", not ", expected);
  }
  fail("it is not ", expected, ", or its start is damaged");
}

}  // namespace weft::detail
