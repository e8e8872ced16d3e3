#pragma once

#include <weft/core/tensor.h>

#include <memory>

namespace weft {
namespace detail {
struct VariableCell;
struct VariableAccess;
}  // namespace detail

class Tie;

/// A mutable cell that holds a tensor: the only state that may change inside `jit` and `grad`.
///
/// Its class is its kind, which filters select by. A kind of your own is one line:
///
///     struct LoraParam : Param { using Param::Param; };
///
/// It is move-only and has no default constructor, so a module is never copied, tied or left empty by
/// accident.
class Variable {
 public:
  /// A cell of its own, tied to nothing.
  explicit Variable(Tensor value);
  /// Another name for the cell that `share()` was called on.
  Variable(Tie&& tie);
  // The compiler quotes these lines when it refuses to copy a module.
  Variable(const Variable&) = delete;             // take a reference, move it, or clone(module)
  Variable& operator=(const Variable&) = delete;  // assign(value) sets a variable, and share() ties two
  Variable(Variable&& other) noexcept;
  Variable& operator=(Variable&& other) noexcept;
  virtual ~Variable();

  /// The current value, which later assignments leave unchanged.
  Tensor value() const;
  /// Inside a transform, the shape and dtype must stay as they are.
  void assign(Tensor value) const;
  /// Ties another variable to this one: `head.weight = tokens.weight.share()`. Both are then one leaf.
  Tie share() const;

 protected:
  explicit Variable(std::shared_ptr<detail::VariableCell> cell);

 private:
  friend struct detail::VariableAccess;

  std::shared_ptr<detail::VariableCell> cell_;
};

/// What `share()` returns: it becomes a variable of any kind.
class Tie final : public Variable {
 private:
  friend class Variable;
  friend struct detail::VariableAccess;

  explicit Tie(std::shared_ptr<detail::VariableCell> cell) : Variable(std::move(cell)) {}
};

/// What gradients are taken with respect to, and what optimizers update.
struct Param : Variable {
  using Variable::Variable;
};

/// Running statistics, such as batch normalisation's.
struct BatchStat : Variable {
  using Variable::Variable;
};

/// The position in a random stream.
struct RngState : Variable {
  using Variable::Variable;
};

/// Results kept between calls, such as a decoder's keys and values.
struct Cache : Variable {
  using Variable::Variable;
};

}  // namespace weft
