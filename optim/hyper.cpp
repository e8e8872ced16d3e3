#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/hyper.h>

#include <atomic>

namespace weft::optim {

/// A plain number is part of a compiled function's key, so each new one would mean a trace. An optimizer
/// therefore keeps its numbers here too, in f32. Walks pass over these variables: `jit` captures them, which
/// keeps them live, and a checkpoint does not override the options that a resumed program gives.
struct Hyper::Cells {
  Device device;
  Variable value;
  Variable complement;
  /// A trace in f64 or on another device has taken the plain number, so assigning here would not reach it.
  std::atomic<bool> was_bypassed = false;
};

namespace {

std::atomic<int64_t> last_identity = 0;

Tensor require_scalar(std::string_view role, Tensor value) {
  detail::require_defined("Hyper", role, value);
  if (value.rank() != 0)
    fail("Hyper: ", role, " has shape ", value.shape(), ", but must be one number, of shape []");
  return value;
}

}  // namespace

Hyper::Hyper(Tensor value) : tensor_(require_scalar("the tensor", std::move(value))) {}

Hyper::Hyper(std::shared_ptr<const Schedule> schedule)
    : schedule_(std::move(schedule)), identity_(++last_identity) {
  if (!*schedule_) fail("Hyper: the schedule is empty; pass a function from the step count to a value");
}

Tensor Hyper::at(const Tensor& count, DType dtype) const {
  const DeviceScope scope(count.device());
  if (schedule_) return cast(require_scalar("the schedule's value", (*schedule_)(count)), dtype);
  if (tensor_.defined()) return cast(tensor_, dtype);
  return reads_cells(count.device(), dtype) ? cast(cells_->value.value(), dtype) : full({}, number_, dtype);
}

Tensor Hyper::complement_at(const Tensor& count, DType dtype) const {
  if (!number()) return 1 - at(count, dtype);
  const DeviceScope scope(count.device());
  return reads_cells(count.device(), dtype) ? cast(cells_->complement.value(), dtype)
                                            : full({}, 1 - number_, dtype);
}

bool Hyper::reads_cells(Device device, DType dtype) const {
  if (!cells_) return false;
  if (cells_->device == device && dtype != DType::f64) return true;
  cells_->was_bypassed = true;
  return false;
}

std::optional<double> Hyper::number() const {
  return schedule_ || tensor_.defined() ? std::nullopt : std::optional(number_);
}

Hyper Hyper::within(Range range, std::string_view who, std::string_view what) const {
  Hyper copy = *this;
  copy.range_ = range;
  if (number()) copy.require_in_range(who, what, number_);
  if (tensor_.defined() && !detail::inside_transform())
    copy.require_in_range(who, what, tensor_.item<double>());
  return copy;
}

void Hyper::require_in_range(std::string_view who, std::string_view what, double value) const {
  switch (range_) {
    case Range::any: break;
    case Range::nonnegative: detail::require_nonnegative(who, what, value); break;
    case Range::decay_rate: detail::require_decay_rate(who, what, value); break;
    case Range::fraction: detail::require_fraction(who, what, value); break;
  }
}

bool Hyper::set(double value) {
  if (tensor_.defined()) {
    tensor_ = full({}, value, is_floating(tensor_.dtype()) ? tensor_.dtype() : DType::f32);
    return false;
  }
  Tensor number = full({}, value, DType::f32);
  Tensor complement = full({}, 1 - value, DType::f32);
  number_ = value;
  schedule_ = nullptr;
  // Clones of an optimizer share their cells until one of them is set.
  if (cells_.use_count() == 1 && cells_->device == default_device() && !cells_->was_bypassed) {
    cells_->value.assign(std::move(number));
    cells_->complement.assign(std::move(complement));
    return true;
  }
  cells_ =
      std::make_shared<Cells>(default_device(), Variable(std::move(number)), Variable(std::move(complement)));
  identity_ = ++last_identity;
  return false;
}

void Hyper::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("identity", identity_, path);
  visitor.tensor(tensor_, path);
  visitor.real(cells_ ? 0 : number_, path);
}

Hyper Hyper::weft_rebuild(detail::Rebuilder& rebuilder) const {
  Hyper copy = *this;
  copy.tensor_ = rebuilder.tensor(tensor_);
  return copy;
}

}  // namespace weft::optim
