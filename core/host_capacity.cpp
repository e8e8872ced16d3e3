#include <weft/core/host_capacity.h>

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string_view>
#include <vector>

namespace weft::detail {
namespace {

/// Adds the number in `file` of `group` and of each group above it. A container sees only the upper ones,
/// and a group with no limit holds "max".
void read_limits(const std::string& mount, std::string group, std::string_view file,
                 std::vector<int64_t>& limits) {
  for (;; group.erase(group.rfind('/'))) {
    if (int64_t limit = 0; std::ifstream(mount + group + std::string(file)) >> limit) limits.push_back(limit);
    if (!group.starts_with('/')) return;
  }
}

}  // namespace

std::optional<int64_t> control_group_memory_limit(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::vector<int64_t> limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is id:controllers:group. Version 2 lists no controllers.
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) read_limits(mount, group, "/memory.max", limits);
    if (controllers == "memory") read_limits(mount + "/memory", group, "/memory.limit_in_bytes", limits);
  }
  if (limits.empty()) return std::nullopt;
  return std::ranges::min(limits);
}

int64_t host_capacity() {
  static const int64_t capacity = [] {
    const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return std::min(physical, control_group_memory_limit("").value_or(physical));
  }();
  return capacity;
}

}  // namespace weft::detail
