#pragma once

#include <weft/graph/module/state.h>
#include <weft/io/file_path.h>

#include <map>
#include <string>

namespace weft::io {

/// Free text that a file keeps beside its tensors.
using Metadata = std::map<std::string, std::string>;

/// Writes each entry of `state` under its path. A tied variable is one entry, so it is stored once.
/// The file is replaced atomically: a save that fails leaves the earlier one as it was.
void save_safetensors(const FilePath& path, const State& state, const Metadata& metadata = {});

/// Reads every tensor onto the default device. I8, I16 and U16, which Weft lacks, are widened to i32.
State load_safetensors(const FilePath& path);

/// Reads the metadata alone.
Metadata load_safetensors_metadata(const FilePath& path);

}  // namespace weft::io
