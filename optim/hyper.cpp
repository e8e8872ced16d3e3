#include <weft/core/ops.h>
#include <weft/optim/hyper.h>

#include <atomic>

namespace weft::optim {
namespace {

std::atomic<int64_t> last_schedule_id = 0;

Tensor require_scalar(std::string_view role, Tensor value) {
  if (value.rank() != 0)
    fail("Hyper: ", role, " has shape ", value.shape(), ", but must be one number, of shape []");
  return value;
}

}  // namespace

Hyper::Hyper(Tensor value) : tensor_(require_scalar("the tensor", std::move(value))) {}

Hyper::Hyper(std::shared_ptr<const Schedule> schedule)
    : schedule_(std::move(schedule)), schedule_id_(++last_schedule_id) {
  if (!*schedule_) fail("Hyper: the schedule is empty; pass a function from the step count to a value");
}

Tensor Hyper::at(const Tensor& count, DType dtype) const {
  const DeviceScope scope(count.device());
  if (schedule_) return cast(require_scalar("the schedule's value", (*schedule_)(count)), dtype);
  return tensor_.defined() ? cast(tensor_, dtype) : full({}, number_, dtype);
}

std::optional<double> Hyper::number() const {
  return schedule_ || tensor_.defined() ? std::nullopt : std::optional(number_);
}

void Hyper::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("schedule", schedule_id_, path);
  visitor.tensor(tensor_, path);
  visitor.real(number_, path);
}

Hyper Hyper::weft_rebuild(detail::Rebuilder& rebuilder) const {
  Hyper copy = *this;
  copy.tensor_ = rebuilder.tensor(tensor_);
  return copy;
}

}  // namespace weft::optim
