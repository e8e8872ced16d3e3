#include <weft/core/checks.h>

#include <cmath>

namespace weft::detail {

void require_positive(std::string_view who, std::string_view what, double value) {
  if (!std::isfinite(value) || value <= 0) {
    fail(who, ": ", what, " is ", value, "; it must be a finite number above 0");
  }
}

void require_nonnegative(std::string_view who, std::string_view what, double value) {
  if (!std::isfinite(value) || value < 0)
    fail(who, ": ", what, " is ", value, "; it must be a finite number, 0 or more");
}

void require_decay_rate(std::string_view who, std::string_view what, double value) {
  if (std::isnan(value) || value < 0 || value >= 1)
    fail(who, ": ", what, " is ", value, "; it must be 0 or more and below 1");
}

double require_fraction(std::string_view who, std::string_view what, double value) {
  if (std::isnan(value) || value < 0 || value > 1) {
    fail(who, ": ", what, " is ", value, "; it must be from 0 to 1, such as 0.1");
  }
  return value;
}

int64_t require_size(std::string_view who, std::string_view what, int64_t size) {
  if (size < 1) fail(who, ": ", what, " is ", size, "; it must be 1 or more");
  return size;
}

void require_defined(std::string_view who, std::string_view what, const Tensor& x) {
  if (!x.defined()) fail(who, ": got an undefined tensor as ", what, "; assign it a value first");
}

void require_floating(std::string_view who, std::string_view what, const Tensor& x) {
  require_defined(who, what, x);
  if (!is_floating(x.dtype())) {
    fail(who, ": got ", what, " of dtype ", x.dtype(), " but needs floats; use cast(x, DType::f32)");
  }
}

}  // namespace weft::detail
