#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/tensor.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>

// What the fuzz targets share. A crash, a sanitizer's report, an exception that escapes and a failed
// `require` are all findings.
namespace weft::fuzz {

/// Each target defines this.
void test_one(std::string_view input);

void require(bool holds, std::string_view claim);

/// Whether `read` returns. It may throw a `weft::Error` instead, whose message must be fit to print.
bool accepts(detail::FunctionRef<void()> read);

/// Of type, shape and bytes.
bool are_equal(const Tensor& a, const Tensor& b);

/// A folder that is empty at the start of each input.
const std::filesystem::path& scratch();

/// Writes a file in `scratch()`, and returns its path.
std::filesystem::path write_file(const std::filesystem::path& name, std::string_view bytes);

/// The files in an input that joins several as `tail -v -n +1 FILES` does: each follows a line "==> NAME
/// <==".
std::map<std::string, std::string_view> split_files(std::string_view input);

/// Mutates the safetensors file at the start of `room`: mostly its header, and then so as to keep the
/// header's length true, as a blind mutation seldom does. Returns the new size.
size_t mutate_safetensors(std::span<uint8_t> room, size_t size, unsigned seed);

}  // namespace weft::fuzz
