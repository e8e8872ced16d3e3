#include <weft/distributed/group.h>
#include <weft/distributed/group_access.h>
#include <weft/graph/module/tree.h>

namespace weft {

distributed::Group detail::GroupAccess::make(const JobPosition& position) {
  distributed::Group group;
  group.rank_ = position.rank;
  group.size_ = position.size;
  group.local_rank_ = position.local_rank;
  group.local_size_ = position.local_size;
  return group;
}

namespace distributed {

Device Group::local_device(Device first) const {
  if (first.kind() != Device::Kind::cuda || local_rank_ == 0) return first;
  const Device own = Device::cuda(first.index() + local_rank_);
  // Asking for `own` first keeps this process from taking memory on another rank's GPU.
  return is_available(own) || is_available(Device::cuda(1)) ? own : first;
}

// A process has one rank in a group of a given size. Leaving it out makes a module look the same on all
// ranks.
void Group::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("group size", size_, path);
}

Group world() { return detail::GroupAccess::make(detail::job_position()); }

}  // namespace distributed
}  // namespace weft
