#include <weft/core/error.h>
#include <weft/core/ops/creation.h>
#include <weft/io/tokenizers/tokenizer_impl.h>

#include <algorithm>
#include <limits>

namespace weft::io {
namespace {

int64_t padded_length(std::span<const Encoding> encodings, const PadOptions& options) {
  constexpr int64_t kLongest = std::numeric_limits<int32_t>::max();
  if (options.multiple_of < 1 || options.multiple_of > kLongest) {
    fail("Tokenizer: cannot pad to a multiple of ", options.multiple_of, "; choose from 1 to ", kLongest);
  }
  int64_t length = options.length.value_or(0);
  if (length < 0 || length > kLongest) {
    fail("Tokenizer: cannot pad to a length of ", length, "; choose from 0 to ", kLongest);
  }
  for (size_t row = 0; row < encodings.size(); ++row) {
    const auto& [ids, type_ids] = encodings[row];
    if (type_ids.size() != ids.size()) {
      fail("Tokenizer: sequence ", row, " has ", ids.size(), " ids but ", type_ids.size(),
           " type ids; give each id one");
    }
    if (options.length && std::ssize(ids) > length) {
      fail("Tokenizer: sequence ", row, " has ", ids.size(), " ids, more than the length of ", length,
           " to pad to; set max_length to cut it");
    }
    length = std::max(length, std::ssize(ids));
  }
  return (length + options.multiple_of - 1) / options.multiple_of * options.multiple_of;
}

}  // namespace

TokenBatch Tokenizer::pad(std::span<const Encoding> encodings, const PadOptions& options) const {
  const int64_t length = padded_length(encodings, options);
  const std::optional<int32_t> pad_id = options.id ? options.id : impl_->special_ids.pad;
  const bool on_left = options.side.value_or(impl_->padding_side) == Side::left;

  const Shape shape{std::ssize(encodings), length};
  std::vector<int32_t> ids(shape.elements(), pad_id.value_or(0));
  std::vector<int32_t> type_ids(ids.size());
  std::vector<bool> mask(ids.size());
  int64_t row_start = 0;
  for (const Encoding& encoding : encodings) {
    const int64_t padding = length - std::ssize(encoding.ids);
    if (padding > 0 && !pad_id) {
      fail(
          "Tokenizer: this tokenizer has no padding token; choose one with PadOptions::id, such as "
          "special_ids().eos");
    }
    const int64_t start = row_start + (on_left ? padding : 0);
    std::ranges::copy(encoding.ids, ids.begin() + start);
    std::ranges::copy(encoding.type_ids, type_ids.begin() + start);
    std::fill_n(mask.begin() + start, encoding.ids.size(), true);
    row_start += length;
  }
  return {.ids = tensor(ids, shape), .type_ids = tensor(type_ids, shape), .mask = tensor(mask, shape)};
}

}  // namespace weft::io
