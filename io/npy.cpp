#include <weft/core/ops/movement.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/stored_array.h>
#include <weft/io/npy.h>

#include <algorithm>
#include <charconv>

// A file is a mark, a version, the header's length, a header such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, and then the elements.
namespace weft::io {
namespace {

using detail::concat;
using detail::StoredElement;

constexpr std::string_view kMark = "\x93NUMPY";
constexpr int64_t kLongestHeader = 1 << 16;  // only a table of many named columns could need more

struct Header {
  std::optional<StoredElement> element;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

StoredElement parse_element(std::string_view descr) {
  StoredElement element{.order = descr.starts_with('>') ? std::endian::big : std::endian::little};
  const std::string_view type = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (type.size() == 2) {
    element.kind = type[0];
    element.size = type[1] - '0';
  }
  if (type.starts_with('O')) fail("it holds pickled Python objects; save an array of numbers");
  if (!element.dtype()) {
    const bool is_printable = std::ranges::all_of(descr, [](char c) { return c >= ' ' && c <= '~'; });
    fail("its dtype is '", is_printable ? descr.substr(0, 20) : "?",
         "'; convert it to bools, integers, or floats of up to 64 bits");
  }
  return element;
}

/// Reads as much of Python's syntax as a header uses.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    list_until("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records with named fields; save each field as an array of its own");
        header.element = parse_element(quoted());
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        fail_syntax("descr, fortran_order or shape");
      }
    });
    if (!header.element || !header.fortran_order || !header.shape)
      fail_syntax("descr, fortran_order and shape");
    return header;
  }

 private:
  [[noreturn]] static void fail_syntax(std::string_view wanted) {
    fail("its header is damaged: expected ", wanted);
  }
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail_syntax(token);
  }
  void list_until(std::string_view closer, detail::FunctionRef<void()> read_item) {
    while (!accept(closer)) {
      read_item();
      if (accept(",")) continue;
      expect(closer);
      return;
    }
  }
  std::string_view quoted() {
    const size_t end = accept("'")    ? rest_.find('\'')
                       : accept("\"") ? rest_.find('"')
                                      : std::string_view::npos;
    if (end == std::string_view::npos) fail_syntax("a quoted string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }
  Shape shape() {
    Shape sizes;
    expect("(");
    list_until(")", [&] {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) fail_syntax("the size of an axis");
      if (sizes.rank() == kMaxRank) fail("it has more than the ", kMaxRank, " axes that a tensor can have");
      sizes.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers
    });
    return sizes;
  }

  std::string_view rest_;
};

Tensor read_npy(const std::string& path) {
  const detail::InputFile file(path);
  const std::string start = file.read_text(0, std::min<int64_t>(file.size(), 12));
  if (!start.starts_with(kMark)) detail::fail_wrong_format(start, "a .npy file");
  if (start.size() < 12) fail("it is truncated: it ends inside its header");
  const int version = static_cast<uint8_t>(start[6]);
  if (version < 1 || version > 3) fail("it is in version ", version, " of the format, and Weft reads 1 to 3");

  const int64_t header_start = version == 1 ? 10 : 12;
  int64_t length = 0;
  for (int64_t at = header_start - 1; at >= 8; --at) length = length << 8 | static_cast<uint8_t>(start[at]);
  if (length > kLongestHeader)
    fail("its header claims ", length, " bytes, and the limit is ", kLongestHeader);
  const int64_t data_start = header_start + length;
  if (data_start > file.size()) fail("it is truncated: it ends inside its header");

  const Header header = HeaderParser(file.read_text(header_start, length)).parse();
  detail::require_stored_bytes(*header.shape, *header.element, file.size() - data_start);
  std::vector<int64_t> sizes(header.shape->begin(), header.shape->end());
  if (*header.fortran_order) std::ranges::reverse(sizes);
  const Tensor stored = detail::read_elements(
      sizes, *header.element, [&](std::span<std::byte> elements) { file.read(data_start, elements); });
  return *header.fortran_order ? transpose(stored) : stored;
}

std::string descr_of(DType dtype) {
  if (dtype == DType::bf16) fail("NumPy has no bf16; cast the tensor to f32");
  if (dtype == DType::bool_) return "|b1";
  if (is_floating(dtype)) return concat("<f", size_of(dtype));
  return concat(size_of(dtype) == 1 ? '|' : '<', is_signed(dtype) ? 'i' : 'u', size_of(dtype));
}

void write_npy(const std::string& path, const Tensor& x) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kHeaderStart = 10;
  std::string header = concat("{'descr': '", descr_of(x.dtype()), "', 'fortran_order': False, 'shape': (",
                              detail::join(x.shape()), x.rank() == 1 ? "," : "", "), }");
  header.append(kAlignment - 1 - (kHeaderStart + header.size()) % kAlignment, ' ') += '\n';
  const std::string start = concat(kMark, '\1', '\0', static_cast<char>(header.size() & 0xFF),
                                   static_cast<char>(header.size() >> 8), header);

  const Tensor on_host = to(x, Device::cpu());
  const std::span elements(static_cast<const std::byte*>(detail::data_of("the tensor", on_host)), x.bytes());
  detail::AtomicFile file(path);
  file.write(std::as_bytes(std::span(start)));
  file.write(elements);
  file.commit();
}

}  // namespace

Tensor load_npy(const FilePath& path) {
  return detail::naming_file("load_npy: cannot read", path, [&] { return read_npy(path.string()); });
}

void save_npy(const FilePath& path, const Tensor& x) {
  detail::naming_file("save_npy: cannot write", path, [&] { write_npy(path.string(), x); });
}

}  // namespace weft::io
