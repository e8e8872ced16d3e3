#pragma once

#include <weft/core/ops.h>
#include <weft/io/safetensors.h>
#include <weft/models/bert.h>
#include <weft/models/gpt2.h>

#include "io/files.h"
#include "support/matchers.h"

// The models in fixtures/, and what transformers computes with them: see fixtures/make_fixtures.py.
namespace weft::test {

inline Tensor recorded(std::string_view name) {
  return io::load_safetensors(fixture("tiny_outputs.safetensors")).at(name);
}

/// No element is further from `expected` than `share` of the largest.
inline TensorMatcher IsWithin(double share, const Tensor& expected) {
  return Approximates(expected, Tolerance{.absolute = share * max(abs(expected)).item<double>()});
}

inline TensorMatcher MatchesRecorded(std::string_view name) { return IsWithin(1e-5, recorded(name)); }

inline models::BertInputs bert_inputs() {
  return {.mask = recorded("bert.attention_mask"), .type_ids = recorded("bert.token_type_ids")};
}

inline models::Gpt2 tiny_gpt2() { return models::Gpt2::from_pretrained(fixture("gpt2")); }

inline models::BertClassifier tiny_classifier() {
  return models::BertClassifier::from_pretrained(fixture("bert_classifier"));
}

/// Empty if the model's files are at hand, and otherwise the reason why not.
inline std::string why_unavailable(const std::string& name) {
  try {
    const io::ModelFiles files(name, {.show_progress = false, .retries = 1});
    files.path("config.json");
    files.path("model.safetensors");
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

/// Gives each test a folder in which to alter a model.
class InModelFolder : public InTemporaryFolder {
 protected:
  void copy_fixture(std::string_view name) const { std::filesystem::copy(fixture(name), folder); }

  /// Replaces the first `old_text` in the file `name`.
  void edit(std::string_view name, std::string_view old_text, std::string_view new_text) const {
    std::string text = contents_of(folder / name);
    text.replace(text.find(old_text), old_text.size(), new_text);
    std::ofstream(folder / name) << text;
  }
};

}  // namespace weft::test
