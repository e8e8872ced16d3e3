#pragma once

#include <weft/backends/cuda/graph_cache.h>
#include <weft/backends/cuda/launch.h>
#include <weft/graph/compiler/locations.h>

namespace weft::detail::cuda {

/// The memory that a sequence runs in.
struct Frame {
  std::span<void* const> addresses;  // the plan's inputs and then its outputs
  void* arena;
  void* workspace;
};

/// A plan with its launches prepared, cut into segments wherever the host has to step in.
/// Needs the GPU's lock.
class Sequence {
 public:
  /// A whole program, whose operands start allocations. `constants` stand for the plan's last inputs.
  Sequence(std::shared_ptr<const Plan> plan, const Target& target, TensorSpan constants);
  /// A body of control flow, whose inputs and then outputs are aligned so.
  Sequence(std::shared_ptr<const Plan> plan, const Target& target, std::span<const int64_t> alignments);

  int64_t workspace_bytes() const { return workspace_bytes_; }
  int64_t step_count() const { return std::ssize(steps_); }
  bool is_capturable() const;

  /// Throws any failure before going past its last check.
  void run(const Frame& frame) const;
  /// Launch by launch, with no graphs of its own, so that a caller's graph can hold it. Failures are left to
  /// the caller.
  void queue(const Frame& frame) const { queue(frame, 0, steps_.size()); }

 private:
  struct PreparedStep {
    std::shared_ptr<const Launch> launch;
    std::vector<Location> operands;
  };

  struct Segment {
    size_t begin = 0;
    size_t end = 0;
    bool is_capturable = true;
    bool ends_checks = false;
    std::vector<int32_t> addresses_used;
    mutable GraphCache graphs;
  };

  void prepare_steps(const Target& outer, std::span<const int64_t> alignments, TensorSpan constants);
  void cut_into_segments();
  void queue(const Frame& frame, size_t begin, size_t end) const;

  std::shared_ptr<const Plan> plan_;
  Gpu& gpu_;
  std::vector<PreparedStep> steps_;
  std::vector<Segment> segments_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace weft::detail::cuda
