#pragma once

#include <weft/core/error.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/file_path.h>

#include <string_view>

namespace weft::detail {

/// Runs `work`, and puts the operation and the file in front of any error's cause.
template <class Work>
auto naming_file(std::string_view complaint, const io::FilePath& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(complaint, " \"", path.string(), "\": ", readable(error.what()));
  }
}

}  // namespace weft::detail
