#pragma once

#include <weft/core/ir/op.h>

#include <utility>

namespace weft::detail {

/// Is told of each op that this thread applies. The ops that it applies itself go unobserved.
class Observer {
 public:
  virtual void applied(const OpDef& op, TensorSpan inputs, TensorSpan outputs) = 0;
  /// The ops that follow are the gradient rule of `op`, which made `output`; or, with nulls, no longer are.
  virtual void differentiating(const OpDef* op, const Tensor* output) = 0;

 protected:
  ~Observer() = default;
};

/// Sets this thread's observer, or none, until it is destroyed.
class ScopedObserver {
 public:
  explicit ScopedObserver(Observer* observer) : previous_(std::exchange(slot(), observer)) {}
  ScopedObserver(const ScopedObserver&) = delete;
  ScopedObserver& operator=(const ScopedObserver&) = delete;
  ~ScopedObserver() { slot() = previous_; }

  static Observer* current() { return slot(); }

 private:
  static Observer*& slot() {
    thread_local Observer* observer = nullptr;
    return observer;
  }

  Observer* previous_;
};

}  // namespace weft::detail
