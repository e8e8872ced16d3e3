#pragma once

#include <weft/io/hub.h>

#include <string>

// The variables that huggingface_hub reads, with its defaults. One that is empty counts as not set.
namespace weft::detail {

std::string environment_variable(const char* name);

/// `options`, with what it leaves open filled in, apart from the token.
io::HubOptions with_environment(io::HubOptions options);

/// The token to send, or nothing. Apart from the rest, so that a damaged token does not stop a cached model.
std::string find_token(const io::HubOptions& options);

/// A time limit from the variable `name`.
double timeout_seconds(const char* name);

/// The certificate authorities that the variables name. Where these are empty, libcurl's own apply.
struct Authorities {
  std::string certificates;  // PEM
  std::string folders;       // joined by colons
};
Authorities find_authorities();

}  // namespace weft::detail
