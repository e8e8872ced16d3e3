#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/tensor.h>

#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

// What the readers of arrays and images share. Errors give the cause alone.
namespace weft::detail {

/// The most bytes that one byte of gzip or PNG data can stand for.
inline constexpr int64_t kBestDeflateRatio = 1032;

/// How a file stores one element.
struct StoredElement {
  char kind;  // NumPy's letter: b, u, i or f
  int64_t size;
  std::endian order;

  /// What it is read as, if Weft can read it.
  std::optional<DType> dtype() const;
};

/// Throws if there are too many to count.
int64_t stored_bytes(const Shape& shape, const StoredElement& element);

/// Throws unless the file has exactly the bytes that `shape` needs.
void require_stored_bytes(const Shape& shape, const StoredElement& element, int64_t available);

/// Turns the `Narrow` values at the start of `elements` into the i32 values that fill it. Going from the
/// last to the first, each is read before it is overwritten.
template <class Narrow>
void widen_in_place(std::span<std::byte> elements) {
  for (size_t i = elements.size() / sizeof(int32_t); i-- > 0;) {
    Narrow narrow = 0;
    std::memcpy(&narrow, &elements[i * sizeof(Narrow)], sizeof(Narrow));
    const int32_t wide{narrow};
    std::memcpy(&elements[i * sizeof(int32_t)], &wide, sizeof(int32_t));
  }
}

/// A tensor of the elements that `read` supplies, as they are stored.
Tensor read_elements(const Shape& shape, const StoredElement& element,
                     FunctionRef<void(std::span<std::byte>)> read);

/// Throws "it is a zip archive, not `expected`" or the like, going by the first bytes of a file.
[[noreturn]] void fail_wrong_format(std::string_view start, std::string_view expected);

}  // namespace weft::detail
