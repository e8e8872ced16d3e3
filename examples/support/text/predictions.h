#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/text/text_data.h"

namespace support {

/// The likeliest class of a text.
struct Prediction {
  int32_t label = 0;
  float probability = 0;
};

/// The share of labelled `texts` that were predicted rightly.
double accuracy_of(const std::vector<Prediction>& predictions, const Texts& texts);

/// A line for each text, with tabs between the class, its probability and the text.
std::string prediction_lines(const std::vector<Prediction>& predictions, const Texts& texts);

/// A CSV of each labelled text's line, label, predicted class, probability and text.
void write_predictions(const std::string& path, const std::vector<Prediction>& predictions,
                       const Texts& texts);

}  // namespace support
