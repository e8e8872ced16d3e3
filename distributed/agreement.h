#pragma once

#include <weft/distributed/group.h>

#include <string>
#include <string_view>
#include <vector>

// For finding out, outside any transform, whether ranks are of one mind.
namespace weft::detail {

/// Each rank's `text`, of any length.
std::vector<std::string> all_gather_text(std::string_view text, const distributed::Group& group);

/// Throws on every rank, in the name of `who`, unless all have the same `lines`. The message says that their
/// `what` differ, quotes the first lines that do, and ends with `advice`.
void require_same_on_all_ranks(std::string_view who, std::string_view what,
                               const std::vector<std::string>& lines, std::string_view advice,
                               const distributed::Group& group);

/// Throws in the name of `who` unless `root` is one of the group's ranks.
void require_rank(std::string_view who, int root, const distributed::Group& group);

}  // namespace weft::detail
