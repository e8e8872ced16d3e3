#pragma once

#include <weft/io/audio.h>

#include <optional>
#include <string>
#include <vector>

namespace support {

/// Each by name or position. Those left unset are found by their usual names, or by what they hold.
struct ClipColumns {
  std::optional<std::string> audio, text;
};

struct Clip {
  std::string file;
  std::string text;
  /// The table and the line that list it, to begin a message with.
  std::string where;
};

/// Mono, at the rate that Whisper hears.
weft::io::Audio load_speech(const std::string& file);

/// The rows of a table of audio files, relative to its own folder, and what is said in them. Every file is
/// read once, so that one that is damaged or too long costs no training.
std::vector<Clip> read_clips(const std::string& table_file, const ClipColumns& columns, double most_seconds);

}  // namespace support
