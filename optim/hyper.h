#pragma once

#include <weft/graph/module/tree.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace weft {
class Optimizer;
}

namespace weft::optim {

/// A value for each step: it takes the number of completed updates, an i32 tensor of shape [], and gives a
/// float tensor of shape []. It is traced, so it is written in tensor ops, and what it captures must not
/// change.
using Schedule = std::function<Tensor(const Tensor& count)>;

/// A hyperparameter: a number, a tensor of shape [], or a schedule. Each is a run-time input of the compiled
/// step, so trying another value compiles nothing. A rule's fields of this type are what `Optimizer::hyper`
/// and `set_hyper` find by name.
class Hyper {
 public:
  /// What `within` allows.
  enum class Range : uint8_t {
    any,
    /// Finite, and 0 or more.
    nonnegative,
    /// From 0 up to but not including 1.
    decay_rate,
    /// From 0 to 1.
    fraction,
  };

  Hyper(double number) : number_(number) {}
  Hyper(Tensor value);
  template <class F>
    requires std::is_invocable_r_v<Tensor, const F&, const Tensor&>
  Hyper(F schedule) : Hyper(std::make_shared<const Schedule>(std::move(schedule))) {}

  /// Its value after `count` updates, with shape [].
  Tensor at(const Tensor& count, DType dtype = DType::f32) const;
  /// 1 minus that. A number is subtracted before it is rounded to `dtype`: 1 - 0.999F keeps only four digits.
  Tensor complement_at(const Tensor& count, DType dtype = DType::f32) const;
  /// Its value, if it is a number. A rule's `update` uses `at` instead, or it would miss `set_hyper`.
  std::optional<double> number() const;

  /// A copy that `set_hyper` keeps within `range`. If its number or tensor is outside already, throws in the
  /// name of `who` about its option `what`.
  Hyper within(Range range, std::string_view who, std::string_view what) const;

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Hyper;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Hyper weft_rebuild(detail::Rebuilder& rebuilder) const;

  friend class weft::Optimizer;
  struct Cells;

  explicit Hyper(std::shared_ptr<const Schedule> schedule);
  void require_in_range(std::string_view who, std::string_view what, double value) const;
  /// Returns whether existing traces will see the new value.
  bool set(double value);
  bool reads_cells(Device device, DType dtype) const;

  double number_ = 0;
  Tensor tensor_;
  std::shared_ptr<const Schedule> schedule_;
  std::shared_ptr<Cells> cells_;  // hold the number too, inside an optimizer
  int64_t identity_ = 0;          // of the schedule or the cells, which cannot be compared; copies share it
  Range range_ = Range::any;
};

}  // namespace weft::optim
