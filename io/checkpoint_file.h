#pragma once

#include <weft/io/checkpoint.h>

#include <string>

// One checkpoint file. Errors from here give the cause alone.
namespace weft::detail {

/// The file is not as it was written, so an older one may serve. No other error means that.
class DamagedCheckpoint : public Error {
 public:
  using Error::Error;
};

void write_checkpoint(const std::string& path, const io::CheckpointParts& parts, io::Metadata metadata);
io::Metadata read_checkpoint(const std::string& path, const io::CheckpointParts& parts);

}  // namespace weft::detail
