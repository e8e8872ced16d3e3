#pragma once

#include <cstdint>
#include <memory>
#include <string>

// A compiled function's stages, one at a time: `step.trace(args...).lower().compile()`.
// Nothing runs, no variable changes, and the function's cache is left alone.
// Each prints as text with `to_string`, and in Graphviz's language with `to_dot`.
namespace weft {
namespace detail {
struct Stage;
}

/// Fused kernels with their memory planned.
class Compiled {
 public:
  explicit Compiled(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  int64_t kernels() const;
  /// The arena that holds every intermediate result.
  int64_t arena_bytes() const;
  /// The arena, the inputs, and the results that are not written in place.
  int64_t peak_bytes() const;

  friend std::string to_string(const Compiled& compiled);
  friend std::string to_dot(const Compiled& compiled);

 private:
  std::shared_ptr<const detail::Stage> stage_;
};

/// The simplified graph, in the ops that its back end has kernels for.
class Lowered {
 public:
  explicit Lowered(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  Compiled compile() const;

  friend std::string to_string(const Lowered& lowered);
  friend std::string to_dot(const Lowered& lowered);

 private:
  std::shared_ptr<const detail::Stage> stage_;
};

/// The graph of every op that the function applied, gradients included.
class Traced {
 public:
  explicit Traced(std::shared_ptr<const detail::Stage> stage) : stage_(std::move(stage)) {}

  /// The same function, with equal ops computed once and unused ones dropped. `lower` begins with this.
  Traced simplify() const;
  Lowered lower() const;

  friend std::string to_string(const Traced& traced);
  friend std::string to_dot(const Traced& traced);

 private:
  std::shared_ptr<const detail::Stage> stage_;
};

}  // namespace weft
