#include "support/loss_curve.h"

#include <weft/core/error.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <format>
#include <fstream>
#include <span>
#include <system_error>

#include "support/unicode.h"

namespace support {
namespace {

// In pixels.
constexpr int kWidth = 720;
constexpr int kHeight = 420;
constexpr int kLeft = 70;
constexpr int kRight = kWidth - 30;
constexpr int kTop = 50;
constexpr int kBottom = kHeight - 55;

constexpr size_t kMostPoints = 400;
constexpr size_t kMostMarkedPoints = 50;
constexpr std::array kColors{"#0072b2", "#d55e00", "#009e73", "#cc79a7"};

using Point = LossLine::Point;

/// A range of values that ends on round numbers, laid along a range of pixels.
class Axis {
 public:
  Axis(double low, double high, double least_spacing, int low_pixel, int high_pixel)
      : spacing_(round_up(std::max((high - low) / 6, least_spacing))),
        first_(std::floor(low / spacing_)),
        intervals_(std::max(1, static_cast<int>(std::ceil(high / spacing_) - first_))),
        low_pixel_(low_pixel),
        high_pixel_(high_pixel) {}

  double pixel(double value) const {
    return std::lerp(low_pixel_, high_pixel_, (value / spacing_ - first_) / intervals_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= intervals_; ++i) values.push_back((first_ + i) * spacing_);
    return values;
  }

 private:
  /// To 1, 2 or 5 times a power of ten.
  static double round_up(double value) {
    const double power = std::pow(10, std::floor(std::log10(value)));
    for (const double factor : {1, 2, 5}) {
      if (factor * power >= value) return factor * power;
    }
    return 10 * power;
  }

  double spacing_;
  double first_;  // the first tick, in units of spacing_
  int intervals_;
  double low_pixel_;
  double high_pixel_;
};

/// The finite points, with neighbours averaged so that at most `kMostPoints` remain.
std::vector<Point> points_to_draw(std::vector<Point> points) {
  std::erase_if(points, [](const Point& point) { return !std::isfinite(point.x + point.y); });
  const size_t run = (points.size() + kMostPoints - 1) / kMostPoints;
  std::vector<Point> means;
  for (size_t first = 0; first < points.size(); first += run) {
    const size_t count = std::min(run, points.size() - first);
    Point total{0, 0};
    for (const auto& [x, y] : std::span(points).subspan(first, count)) total = {total.x + x, total.y + y};
    means.push_back({total.x / static_cast<double>(count), total.y / static_cast<double>(count)});
  }
  return means;
}

std::pair<Axis, Axis> axes_around(const std::vector<std::vector<Point>>& lines) {
  std::vector<Point> all;
  for (const std::vector<Point>& line : lines) all.insert(all.end(), line.begin(), line.end());
  if (all.empty()) all.push_back({0, 0});
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Point::y);
  return {Axis(0, std::ranges::max(all, {}, &Point::x).x, 1, kLeft, kRight),
          Axis(lowest.y, highest.y, std::max(1e-6, 1e-3 * std::abs(highest.y)), kBottom, kTop)};
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char byte : printable(text)) {
    switch (byte) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      default: escaped += byte;
    }
  }
  return escaped;
}

std::string label(Point at, std::string_view anchor, std::string_view text, std::string_view color = "#333") {
  return std::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", at.x, at.y, anchor,
                     color, escape(text));
}

std::string draw_grid(const Axis& steps, const Axis& losses, std::string_view x_label) {
  std::string svg;
  for (const double step : steps.ticks()) {
    const double x = steps.pixel(step);
    svg += std::format("<path d='M{:.1f} {}V{}' stroke='#ddd'/>\n", x, kTop, kBottom);
    svg += label({x, kBottom + 20}, "middle", std::format("{:.0f}", step));
  }
  for (const double loss : losses.ticks()) {
    const double y = losses.pixel(loss);
    svg += std::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", kLeft, y, kRight);
    svg += label({kLeft - 8, y + 4}, "end", std::format("{:g}", loss));
  }
  return svg + label({(kLeft + kRight) / 2.0, kBottom + 42}, "middle", x_label) +
         label({kLeft - 8, kTop - 16}, "end", "loss");
}

std::string draw_line(const std::vector<Point>& line, const Axis& steps, const Axis& losses,
                      std::string_view color) {
  std::string corners;
  std::string markers;
  for (const Point& point : line) {
    const Point at{steps.pixel(point.x), losses.pixel(point.y)};
    corners += std::format("{:.1f},{:.1f} ", at.x, at.y);
    if (line.size() <= kMostMarkedPoints) {
      markers += std::format("<circle cx='{:.1f}' cy='{:.1f}' r='3' fill='{}'/>\n", at.x, at.y, color);
    }
  }
  return std::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='1.5'/>\n{}", corners, color,
                     markers);
}

std::string draw_chart(const std::string& title, std::string_view x_label,
                       const std::vector<LossLine>& curves) {
  std::vector<std::vector<Point>> lines;
  lines.reserve(curves.size());
  for (const LossLine& curve : curves) lines.push_back(points_to_draw(curve.points));
  const auto [steps, losses] = axes_around(lines);

  std::string svg = std::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='13'>\n<rect width='{0}' height='{1}' fill='white'/>\n",
      kWidth, kHeight);
  svg += label({kWidth / 2.0, kTop - 24}, "middle", title) + draw_grid(steps, losses, x_label);
  for (size_t i = 0; i < curves.size(); ++i) {
    const std::string_view color = kColors[i % kColors.size()];
    svg += draw_line(lines[i], steps, losses, color);
    svg += label({kRight - 10, kTop + 20 * static_cast<double>(i + 1)}, "end", curves[i].name, color);
  }
  return svg + "</svg>\n";
}

std::vector<LossLine> as_lines(const std::vector<LossCurve>& curves) {
  std::vector<LossLine> lines;
  for (const auto& [name, points] : curves) {
    LossLine& line = lines.emplace_back(LossLine{.name = name});
    for (const auto& [step, loss] : points) line.points.push_back({static_cast<double>(step), loss});
  }
  return lines;
}

}  // namespace

std::optional<double> first_reached(const LossLine& line, double loss) {
  const auto below = std::ranges::find_if(line.points, [&](const Point& point) { return point.y <= loss; });
  if (below == line.points.end()) return std::nullopt;
  if (below == line.points.begin() || !std::isfinite((below - 1)->y)) return below->x;
  const Point& above = *(below - 1);
  return std::lerp(above.x, below->x, (above.y - loss) / (above.y - below->y));
}

std::string loss_chart(const std::string& title, const std::vector<LossCurve>& curves) {
  return draw_chart(title, "step", as_lines(curves));
}

void write_loss_chart(const std::string& path, const std::string& title,
                      const std::vector<LossCurve>& curves) {
  write_loss_chart(path, title, "step", as_lines(curves));
}

void write_loss_chart(const std::string& path, const std::string& title, const std::string& x_label,
                      const std::vector<LossLine>& lines) {
  std::ofstream file(path, std::ios::binary);
  file << draw_chart(title, x_label, lines);
  file.close();
  if (!file) weft::fail("cannot write '", path, "': ", std::generic_category().message(errno));
}

}  // namespace support
