#pragma once

#include <weft/core/tensor.h>
#include <weft/distributed/group.h>

#include <optional>

#include "support/byte_gpt.h"
#include "support/text_file.h"
#include "support/vocabulary.h"

namespace support {

/// A text as ids: the first nine tenths to train on, and the last to validate on.
struct Corpus {
  Text text;
  ByteVocabulary vocabulary;
  weft::Tensor training_ids;
  weft::Tensor validation_ids;
};

/// Reads `config.text_file`, or else the project's own text. Throws if a tenth of it would not fill a window.
Corpus read_corpus(const GptConfig& config);

struct TextBatch {
  weft::Tensor inputs;   // [batch, context]
  weft::Tensor targets;  // the byte that follows each input
};

/// This rank's part of the batch that `key` stands for, which is the same for any number of ranks.
TextBatch random_batch(const weft::Tensor& key, const weft::Tensor& ids, const GptConfig& config,
                       const weft::distributed::Group& group = {});

/// The loss per byte, in nats, of predicting each byte of `ids` after the first from those before it in its
/// window. Given `most_batches`, it is an estimate from that many batches, evenly spread. The ranks of
/// `group` take turns at the batches, and all get the result.
double measure_loss(const Gpt& model, const weft::Tensor& ids, const GptConfig& config,
                    std::optional<int64_t> most_batches = {}, const weft::distributed::Group& group = {});

}  // namespace support
