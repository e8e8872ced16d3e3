#pragma once

#include <weft/core/communicator.h>
#include <weft/distributed/group.h>

namespace weft::detail {

struct GroupAccess {
  /// Needs no job: what uses the group can be traced and compiled, though not run.
  static distributed::Group make(const JobPosition& position);
};

}  // namespace weft::detail
