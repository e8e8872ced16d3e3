#pragma once

#include <cstdint>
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

/// An SVG chart of loss against step. Losses that are not finite are left out, a long curve is averaged down
/// to what the chart can show, and the title and names may hold any bytes.
std::string loss_chart(const std::string& title, const std::vector<LossCurve>& curves);

void write_loss_chart(const std::string& path, const std::string& title,
                      const std::vector<LossCurve>& curves);

}  // namespace support
