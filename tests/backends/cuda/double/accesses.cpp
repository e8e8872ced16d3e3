#include "backends/cuda/double/accesses.h"

#include <algorithm>

#include "backends/cuda/double/memory.h"
#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {
namespace {

constexpr int64_t kWidestAccess = 16;

const char* verb(Access access) {
  return std::array{"reads", "writes", "updates"}.at(static_cast<size_t>(access));
}

}  // namespace

void AccessLog::note(Access access, const void* address, int64_t bytes, uint32_t thread) {
  const auto* first = static_cast<const std::byte*>(address);
  const bool is_shared =
      reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(shared_memory_.data()) <
      shared_memory_.size();
  // Device code moves nothing but numbers and packs of them, each aligned to its size or to the widest.
  const int64_t piece = std::min(bytes & -bytes, kWidestAccess);
  require((reinterpret_cast<intptr_t>(first) & (piece - 1)) == 0, verb(access), ' ', bytes,
          " bytes at a misaligned address");

  for (const std::byte* at = first; at < first + bytes; at += piece) {
    const int64_t offset = reinterpret_cast<intptr_t>(at) & (kPageBytes - 1);
    const auto [entry, is_new] = pages_.try_emplace(reinterpret_cast<uintptr_t>(at - offset));
    Page& page = entry->second;
    if (is_new) page.valid_bytes = device_bytes_from(at - offset);
    require(is_shared || offset + piece <= page.valid_bytes, verb(access),
            " outside every device allocation");

    for (History& history : std::span(page.bytes).subspan(offset, piece)) {
      if (is_shared && history.write.phase < block_start_) {
        require(access == Access::write, verb(access), " shared memory that its block has not written");
        history = {};
      }
      note_byte(access, history, {phase_, thread});
    }
  }
}

void AccessLog::note_byte(Access access, History& history, Stamp now) const {
  const auto is_unordered = [&](Stamp earlier) {
    if (earlier.phase == 0) return false;
    return earlier.phase < block_start_ || (earlier.phase == now.phase && earlier.thread != now.thread);
  };
  const auto require_after = [&](Stamp earlier, Access other) {
    if (!is_unordered(earlier)) return;
    break_rule(verb(access), " a byte that ",
               earlier.phase < block_start_ ? "another block " : "another thread ", verb(other),
               ", with no barrier between them");
  };
  // Of several reads, or several atomics, the stamp keeps whatever could race with the most.
  const auto join = [&](Stamp& stamp) {
    stamp = is_unordered(stamp) ? Stamp{stamp.phase, kSeveralThreads} : now;
  };

  require_after(history.write, Access::write);
  if (access != Access::read) require_after(history.read, Access::read);
  if (access != Access::atomic) require_after(history.atomic, Access::atomic);
  if (access == Access::write) {
    history.write = now;
  } else {
    join(access == Access::read ? history.read : history.atomic);
  }
}

}  // namespace weft::test::gpu
