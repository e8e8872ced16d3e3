#include "support/speech/clips.h"

#include <weft/io/detail/file.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/table.h>
#include <weft/models/whisper_features.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <iostream>

namespace support {
namespace {

using namespace weft;
namespace fs = std::filesystem;

using Names = std::vector<std::string>;

// Those of Hugging Face's audio folders come first; the others are Common Voice's, NeMo's and the like.
Names audio_names() { return {"file_name", "audio_filepath", "audio_path", "path", "audio", "file"}; }
Names text_names() { return {"transcription", "transcript", "sentence", "text"}; }

io::Table read_rows(const std::string& file, const ClipColumns& columns) {
  Names names = audio_names();
  for (const std::string& name : text_names()) names.push_back(name);
  for (const auto& chosen : {columns.audio, columns.text}) {
    if (chosen && chosen->find_first_not_of("0123456789") != std::string::npos) names.push_back(*chosen);
  }
  try {
    return io::load_table(file, {.likely_names = names});
  } catch (const io::AmbiguousTable& error) {
    fail(error.what(), " (the usual names are file_name and transcription)");
  }
}

/// A table that was made on Windows has backslashes between folders.
std::string locate(const io::Table& table, std::string cell) {
  const fs::path folder = fs::path(table.path()).parent_path();
  if (!detail::is_file(folder / cell)) std::ranges::replace(cell, '\\', '/');
  return folder / cell;
}

std::optional<int64_t> named_column(const io::Table& table, const std::optional<std::string>& chosen,
                                    const Names& usual) {
  if (chosen) return table.column(*chosen);
  for (const std::string& name : usual) {
    if (const std::optional<int64_t> column = table.find_column(name)) return column;
  }
  return std::nullopt;
}

int64_t audio_column(const io::Table& table, const ClipColumns& columns) {
  if (const auto named = named_column(table, columns.audio, audio_names())) return *named;
  for (int64_t column = 0; column < table.columns(); ++column) {
    if (detail::is_file(locate(table, table.at(0, column)))) return column;
  }
  fail(table.where(0), " names no file that exists; give paths from the table's own folder, or choose ",
       "--audio-column from ", table.describe_columns());
}

int64_t text_column(const io::Table& table, const ClipColumns& columns, int64_t audio) {
  const auto named = named_column(table, columns.text, text_names());
  if (named && *named != audio) return *named;
  if (!named && table.columns() == 2) return 1 - audio;
  fail("cannot tell which column of '", table.path(),
       "' holds the transcripts; add one named transcription, ", "or choose --text-column from ",
       table.describe_columns());
}

void check_audio(const Clip& clip, double most_seconds) {
  try {
    const double seconds = io::load_audio(clip.file).seconds();
    if (seconds == 0) fail(detail::excerpt(clip.file), " holds no sound; remove the row");
    if (seconds <= most_seconds) return;
    fail(detail::excerpt(clip.file),
         std::format(" lasts {:.2f} s, but the model hears {} s at a time; ", seconds, most_seconds),
         "split it and its transcript into shorter clips");
  } catch (const Error& error) {
    fail(clip.where, ": ", detail::printable(error.what()));
  }
}

}  // namespace

io::Audio load_speech(const std::string& file) {
  return io::load_audio(file, {.sample_rate = models::kWhisperSampleRate});
}

std::vector<Clip> read_clips(const std::string& table_file, const ClipColumns& columns, double most_seconds) {
  const io::Table table = read_rows(table_file, columns);
  for (const std::string& note : table.notes()) std::cerr << "note: " << note << '\n';
  const int64_t audio = audio_column(table, columns);
  const int64_t text = text_column(table, columns, audio);

  std::vector<Clip> clips;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string_view said = detail::trimmed(table.at(row, text));
    if (table.at(row, audio).empty() || said.empty()) {
      fail(table.where(row), " has no ", said.empty() ? "transcript" : "file",
           "; fill it in, or remove the row");
    }
    clips.push_back({locate(table, table.at(row, audio)), std::string(said), table.where(row)});
    check_audio(clips.back(), most_seconds);
  }
  return clips;
}

}  // namespace support
