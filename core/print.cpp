#include <weft/core/backend.h>
#include <weft/core/elements.h>
#include <weft/core/tensor.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <ostream>

namespace weft {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kEdge = 3;
constexpr int kMostDecimals = 4;
constexpr size_t kLineWidth = 100;
constexpr int64_t kGap = -1;
constexpr std::string_view kPrefix = "tensor(";

/// The positions to print along an axis, with kGap where some are left out.
std::vector<int64_t> shown_positions(int64_t size, bool abridged) {
  std::vector<int64_t> positions;
  for (int64_t position = 0; position < size; ++position) {
    if (abridged && position == kEdge && size > 2 * kEdge) {
      positions.push_back(kGap);
      position = size - kEdge;
    }
    positions.push_back(position);
  }
  return positions;
}

std::string format_real(double value, std::chars_format format, int decimals) {
  if (std::isnan(value)) return "nan";
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format, decimals).ptr};
}

/// One notation for all, with no more decimals than they need, so that columns line up.
std::vector<std::string> format_reals(const std::vector<double>& values) {
  bool scientific = false;
  int decimals = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    scientific = scientific || std::abs(value) >= 1e8 || std::abs(value) < 1e-4;
    if (scientific) break;
    const std::string text = format_real(value, std::chars_format::fixed, kMostDecimals);
    decimals = std::max(decimals, static_cast<int>(text.find_last_not_of('0') - text.find('.')));
  }
  std::vector<std::string> cells;
  cells.reserve(values.size());
  for (const double value : values) {
    cells.push_back(scientific ? format_real(value, std::chars_format::scientific, kMostDecimals)
                               : format_real(value, std::chars_format::fixed, decimals));
  }
  return cells;
}

class Printer {
 public:
  explicit Printer(const Tensor& x) : x_(x), abridged_(x.size() > kMostShownWhole) {
    collect(0, 0);
    if (is_floating(x.dtype())) cells_ = format_reals(reals_);
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
    write(0);
  }

  const std::string& text() const { return text_; }

 private:
  template <class T>
  T element(int64_t offset) const {
    const int64_t bytes = size_of(x_.dtype());
    alignas(8) std::array<std::byte, 8> stored{};
    const auto* data = static_cast<const std::byte*>(detail::data_of("print", x_));
    detail::backend_of(x_.device()).download(data + offset * bytes, stored.data(), bytes);
    T value{};
    detail::convert_elements(stored.data(), x_.dtype(), &value, dtype_of<T>, 1);
    return value;
  }

  void collect(int axis, int64_t offset) {
    if (axis < x_.rank()) {
      for (const int64_t position : shown_positions(x_.shape(axis), abridged_)) {
        if (position != kGap) collect(axis + 1, offset * x_.shape(axis) + position);
      }
    } else if (is_floating(x_.dtype())) {
      reals_.push_back(element<double>(offset));
    } else if (is_integer(x_.dtype())) {
      cells_.push_back(detail::concat(element<int64_t>(offset)));
    } else {
      cells_.push_back(detail::concat(element<bool>(offset)));
    }
  }

  void write(int axis) {
    if (axis == x_.rank()) {
      const std::string& cell = cells_[next_cell_++];
      text_.append(width_ - cell.size(), ' ').append(cell);
      return;
    }
    text_ += '[';
    for (const int64_t position : shown_positions(x_.shape(axis), abridged_)) {
      if (position != 0) separate(axis);
      if (position == kGap) {
        text_ += "...";
      } else {
        write(axis + 1);
      }
    }
    text_ += ']';
  }

  void separate(int axis) {
    const bool line_is_full = text_.size() - line_start_ + width_ + 2 > kLineWidth;
    const int line_breaks = std::clamp(x_.rank() - 1 - axis, line_is_full ? 1 : 0, 2);
    text_ += ',';
    text_.append(line_breaks, '\n');
    if (line_breaks > 0) line_start_ = text_.size();
    text_.append(line_breaks > 0 ? kPrefix.size() + axis + 1 : 1, ' ');
  }

  const Tensor& x_;
  bool abridged_;
  std::vector<double> reals_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  size_t next_cell_ = 0;
  size_t line_start_ = 0;
  std::string text_{kPrefix};
};

}  // namespace

std::string to_string(const Tensor& x) {
  if (!x.defined()) return detail::concat(kPrefix, "undefined)");
  std::string text(kPrefix);
  if (!detail::impl_of(x).buffer) {
    text += "traced";
  } else if (x.size() == 0) {
    text += "[]";
  } else {
    text = Printer(x).text();
  }
  text += detail::concat(", ", detail::type_of(x));
  if (x.device() != Device::cpu()) text += detail::concat(", ", x.device());
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

}  // namespace weft
