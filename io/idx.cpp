#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/stored_array.h>
#include <weft/io/idx.h>

#include <zlib.h>

#include <algorithm>
#include <limits>
#include <memory>

// A file is two zero bytes, the type of its elements, its rank, a big-endian u32 per axis, then the elements.
namespace weft::io {
namespace {

using detail::kBestDeflateRatio;
using detail::StoredElement;

/// A file's bytes in order, inflated if it is gzipped.
class Stream {
 public:
  /// `InputFile` goes first because zlib would wait on a pipe, and does not say why it failed.
  explicit Stream(const std::string& path)
      : file_bytes_(detail::InputFile(path).size()), file_(gzopen(path.c_str(), "rbe")) {
    if (!file_) fail("zlib cannot open it");
  }

  /// How many bytes are left: exactly, or at most if it is gzipped.
  int64_t most_left() const {
    if (gzdirect(file_.get()) != 0) return file_bytes_ - gztell(file_.get());
    return std::min(file_bytes_, std::numeric_limits<int64_t>::max() / kBestDeflateRatio) * kBestDeflateRatio;
  }

  /// Fewer than `most` only at the end. Memory grows with what arrives, whatever a header promised.
  std::string read(int64_t most) {
    constexpr int64_t kChunk = 1 << 20;
    std::string bytes;
    for (bool more = true; more && std::ssize(bytes) < most;) {
      const int64_t start = std::ssize(bytes);
      const int64_t wanted = std::min(kChunk, most - start);
      bytes.resize(start + wanted);
      const int count = gzread(file_.get(), bytes.data() + start, static_cast<unsigned>(wanted));
      check();
      bytes.resize(start + count);
      more = count == wanted;
    }
    return bytes;
  }

 private:
  void check() const {
    int status = Z_OK;
    const std::string_view message = gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("it is truncated: its compressed data ends too soon");
    // The message begins with the path.
    if (status != Z_OK) fail("it is damaged: ", message.substr(message.rfind(": ") + 2));
  }

  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };
  int64_t file_bytes_;
  std::unique_ptr<gzFile_s, Close> file_;
};

std::optional<StoredElement> element_of(char code) {
  constexpr std::endian kOrder = std::endian::big;
  switch (code) {
    case 0x08: return StoredElement{'u', 1, kOrder};
    case 0x09: return StoredElement{'i', 1, kOrder};
    case 0x0B: return StoredElement{'i', 2, kOrder};
    case 0x0C: return StoredElement{'i', 4, kOrder};
    case 0x0D: return StoredElement{'f', 4, kOrder};
    case 0x0E: return StoredElement{'f', 8, kOrder};
    default: return std::nullopt;
  }
}

int64_t read_size(Stream& stream) {
  const std::string bytes = stream.read(4);
  if (bytes.size() < 4) fail("it is truncated: it ends inside its header");
  int64_t size = 0;
  for (const char byte : bytes) size = size << 8 | static_cast<uint8_t>(byte);
  return size;
}

Tensor read_idx(const std::string& path) {
  Stream stream(path);
  const std::string magic = stream.read(4);
  const auto element =
      magic.size() == 4 && magic[0] == 0 && magic[1] == 0 ? element_of(magic[2]) : std::nullopt;
  if (!element) detail::fail_wrong_format(magic + stream.read(12), "an IDX file");
  const int rank = static_cast<uint8_t>(magic[3]);
  if (rank > kMaxRank) fail("it has ", rank, " axes, and a tensor can have ", kMaxRank);

  Shape shape;
  while (shape.rank() < rank) shape.push_back(read_size(stream));
  const int64_t needed = detail::stored_bytes(shape, *element);
  if (needed > stream.most_left()) {
    fail("it is truncated: shape ", shape, " needs ", needed, " bytes, but it can hold only ",
         stream.most_left());
  }
  detail::require_room_for(2 * needed);  // as they are stored, and as a tensor
  // Asking for one byte more finds any excess, and makes zlib compare its checksum.
  const std::string stored = stream.read(needed + 1);
  detail::require_stored_bytes(shape, *element, std::ssize(stored));
  return detail::read_elements(shape, *element, [&](std::span<std::byte> elements) {
    std::ranges::copy(std::as_bytes(std::span(stored)), elements.begin());
  });
}

}  // namespace

Tensor load_idx(const FilePath& path) {
  return detail::naming_file("load_idx: cannot read", path, [&] { return read_idx(path.string()); });
}

}  // namespace weft::io
