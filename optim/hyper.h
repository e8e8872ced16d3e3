#pragma once

#include <weft/graph/module/tree.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>

namespace weft::optim {

/// A value for each step: it takes the number of completed updates, an i32 tensor of shape [], and gives a
/// float tensor of shape []. It is traced, so it is written in tensor ops, and what it captures must not
/// change.
using Schedule = std::function<Tensor(const Tensor& count)>;

/// A hyperparameter: a number, a tensor of shape [], or a schedule. Each is a run-time input of the compiled
/// step, so trying another value compiles nothing.
class Hyper {
 public:
  Hyper(double number) : number_(number) {}
  Hyper(Tensor value);
  template <class F>
    requires std::is_invocable_r_v<Tensor, const F&, const Tensor&>
  Hyper(F schedule) : Hyper(std::make_shared<const Schedule>(std::move(schedule))) {}

  /// Its value after `count` updates, with shape [].
  Tensor at(const Tensor& count, DType dtype = DType::f32) const;
  /// Its value, if it was made from a number.
  std::optional<double> number() const;

  using WeftSelfReflecting = Hyper;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Hyper weft_rebuild(detail::Rebuilder& rebuilder) const;

 private:
  explicit Hyper(std::shared_ptr<const Schedule> schedule);

  double number_ = 0;
  Tensor tensor_;
  std::shared_ptr<const Schedule> schedule_;
  int64_t schedule_id_ = 0;  // functions cannot be compared, so each has an identity, which copies share
};

}  // namespace weft::optim
