#include "support/text/predictions.h"

#include <algorithm>
#include <format>

#include "support/csv_file.h"
#include "support/unicode.h"

namespace support {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  return line;
}

}  // namespace

double accuracy_of(const std::vector<Prediction>& predictions, const Texts& texts) {
  double right = 0;
  for (size_t row = 0; row < predictions.size(); ++row) right += predictions[row].label == texts.labels[row];
  return right / static_cast<double>(predictions.size());
}

std::string prediction_lines(const std::vector<Prediction>& predictions, const Texts& texts) {
  std::string lines;
  for (size_t row = 0; row < predictions.size(); ++row) {
    lines += std::format("{}\t{:.4f}\t{}", on_one_line(texts.classes[predictions[row].label]),
                         predictions[row].probability, on_one_line(texts.texts[row]));
    lines += texts.pairs.empty() ? "\n" : '\t' + on_one_line(texts.pairs[row]) + '\n';
  }
  return lines;
}

void write_predictions(const std::string& path, const std::vector<Prediction>& predictions,
                       const Texts& texts) {
  std::string table =
      std::format("line,label,predicted,probability,text{}\n", texts.pairs.empty() ? "" : ",text_pair");
  for (size_t row = 0; row < predictions.size(); ++row) {
    table += std::format("{},{},{},{:.4f},{}", texts.lines[row], csv_cell(texts.classes[texts.labels[row]]),
                         csv_cell(texts.classes[predictions[row].label]), predictions[row].probability,
                         csv_cell(texts.texts[row]));
    table += texts.pairs.empty() ? "\n" : ',' + csv_cell(texts.pairs[row]) + '\n';
  }
  write_csv(path, table);
}

}  // namespace support
