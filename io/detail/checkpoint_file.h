#pragma once

#include <weft/distributed/group.h>
#include <weft/io/detail/safetensors_file.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The format of one checkpoint file. Every rank of a group makes these calls, and only rank 0 touches the
// disk. Errors from here give the cause alone.
namespace weft::detail {

inline constexpr std::string_view kReservedKeyPrefix = "weft.";
/// The file's last tensor. There, it can cover all the rest, header included, in one pass with no seeking.
inline constexpr std::string_view kChecksumName = "__checksum__";

/// The file is not as it was written, so an older one may serve. No other error means that.
class DamagedCheckpoint : public Error {
 public:
  using Error::Error;
};

/// The hash that checksums are made with, of a tensor's elements.
int64_t content_hash(const State::Entry& entry);

/// `contents` gives only names and types. Every rank calls `fetch` for each name, in one order, and what it
/// gives on rank 0 is written.
void write_checkpoint_file(const std::string& path, State contents, io::Metadata metadata,
                           const distributed::Group& group,
                           FunctionRef<Tensor(const std::string& name)> fetch);

class CheckpointReader {
 public:
  /// Checks the whole file.
  CheckpointReader(const std::string& path, const distributed::Group& group);

  const SafetensorsHeader& header() const { return header_; }
  /// Onto the host of every rank.
  Tensor read(const StoredTensor& stored) const;

 private:
  void open(const std::string& path);

  distributed::Group group_;
  std::optional<InputFile> file_;  // on rank 0, as is the reader
  std::optional<SafetensorsReader> reader_;
  SafetensorsHeader header_;
};

}  // namespace weft::detail
