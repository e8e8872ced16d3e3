#pragma once

#include <weft/io/detail/file.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace support {

struct MetricsRow {
  int64_t step = 0;
  std::vector<std::optional<double>> values;  // one per metric
};

/// A CSV with a column for the step and one for each metric. A row can be read as soon as it is added.
class MetricsFile {
 public:
  /// Keeps the rows that `path` has for steps up to `last_step`. Later ones are from steps that will be taken
  /// again. A file that is not such a table is renamed, not overwritten.
  MetricsFile(std::string path, const std::vector<std::string>& metrics, int64_t last_step);

  void add(MetricsRow row);
  /// Returns once the rows are on the disk.
  void sync() const;

  const std::string& path() const { return path_; }
  const std::vector<MetricsRow>& rows() const { return rows_; }

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::vector<MetricsRow> rows_;
  std::optional<weft::detail::Descriptor> file_;
};

}  // namespace support
