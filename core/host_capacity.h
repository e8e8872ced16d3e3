#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weft::detail {

/// The machine's memory in bytes, or less if a container or a batch system allows this process less. Swap
/// does not count.
int64_t host_capacity();

/// The tightest memory limit of this process's control groups, version 1 or 2, and of those above them.
/// `root` is the folder that holds proc/ and sys/.
std::optional<int64_t> control_group_memory_limit(const std::string& root);

}  // namespace weft::detail
