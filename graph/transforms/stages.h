#pragma once

#include <cstdint>
#include <memory>
#include <string>

// A compiled function's stages, one at a time: `step.trace(args...).lower().compile()`.
// Nothing runs, no variable changes, and the function's cache is left alone.
// Each prints as text with `to_string`, and in Graphviz's language with `to_dot`.
namespace weft {
namespace detail {
class JitCache;
struct Stage;
}  // namespace detail

/// Fused kernels with their memory planned.
class Compiled {
 public:
  /// How many launches one call takes.
  int64_t kernels() const;
  /// The arena that holds every intermediate result.
  int64_t arena_bytes() const;
  /// The arena, the inputs, and the results that are not written in place.
  int64_t peak_bytes() const;

  friend std::string to_string(const Compiled& compiled);
  friend std::string to_dot(const Compiled& compiled);

 private:
  friend class Lowered;
  explicit Compiled(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  std::shared_ptr<const detail::Stage> stage_;
};

/// The simplified graph, in the ops that its back end has kernels for.
class Lowered {
 public:
  /// Fuses it, plans its memory and prepares its kernels.
  Compiled compile() const;

  friend std::string to_string(const Lowered& lowered);
  friend std::string to_dot(const Lowered& lowered);

 private:
  friend class Traced;
  explicit Lowered(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  std::shared_ptr<const detail::Stage> stage_;
};

/// The graph of every op that the function applied, gradients included.
class Traced {
 public:
  /// The same function, with equal ops computed once and unused ones dropped. `lower` begins with this.
  Traced simplify() const;
  /// Simplifies it, and expands the composites that its back end has no kernel for.
  Lowered lower() const;

  friend std::string to_string(const Traced& traced);
  friend std::string to_dot(const Traced& traced);

 private:
  friend class detail::JitCache;
  explicit Traced(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  std::shared_ptr<const detail::Stage> stage_;
};

}  // namespace weft
