#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace support {

struct LossPoint {
  int64_t step;
  double loss;
};

struct LossCurve {
  std::string name;
  std::vector<LossPoint> points;
};

/// Losses along any axis that rises from 0, such as seconds.
struct LossLine {
  struct Point {
    double x;
    double y;
  };

  std::string name;
  std::vector<Point> points;
};

/// The x at which `line` first comes down to `loss`, with straight lines between its points.
std::optional<double> first_reached(const LossLine& line, double loss);

/// An SVG chart of loss against step. Losses that are not finite are left out, a long curve is averaged down
/// to what the chart can show, and the title and names may hold any bytes.
std::string loss_chart(const std::string& title, const std::vector<LossCurve>& curves);

void write_loss_chart(const std::string& path, const std::string& title,
                      const std::vector<LossCurve>& curves);
/// The same against `x_label`.
void write_loss_chart(const std::string& path, const std::string& title, const std::string& x_label,
                      const std::vector<LossLine>& lines);

}  // namespace support
