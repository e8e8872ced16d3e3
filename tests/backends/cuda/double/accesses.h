#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

namespace weft::test::gpu {

enum class Access : uint8_t { read, write, atomic };

/// What the threads of one launch have done to each byte of device and shared memory. Two accesses are in
/// order only if one thread made both, or a barrier of their block lies between them. So a race is found
/// whichever thread happens to run first.
class AccessLog {
 public:
  explicit AccessLog(std::span<const std::byte> shared_memory) : shared_memory_(shared_memory) {}

  /// Blocks run one after another.
  void begin_block() { block_start_ = ++phase_; }
  void pass_barrier() { ++phase_; }

  /// Throws `BrokenRule` for an access that is out of bounds, misaligned or part of a race, and for reading
  /// shared memory that this block has not written.
  void note(Access access, const void* address, int64_t bytes, uint32_t thread);

 private:
  static constexpr int64_t kPageBytes = 256;  // allocations start on one
  static constexpr uint32_t kSeveralThreads = 0x7FF;

  /// A phase is one block's run from one barrier to the next. Phase 0 is before the launch.
  struct Stamp {
    uint32_t phase : 21;
    uint32_t thread : 11;
  };

  struct History {
    Stamp write;
    Stamp read;
    Stamp atomic;
  };

  struct Page {
    int64_t valid_bytes;
    std::array<History, kPageBytes> bytes;
  };

  void note_byte(Access access, History& history, Stamp now) const;

  std::span<const std::byte> shared_memory_;
  std::unordered_map<uintptr_t, Page> pages_;
  uint32_t phase_ = 0;
  uint32_t block_start_ = 0;
};

}  // namespace weft::test::gpu
