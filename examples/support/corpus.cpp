#include "support/corpus.h"

#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/losses.h>

#include <algorithm>

namespace support {

using namespace weft;

Corpus read_corpus(const GptConfig& config) {
  Text text = config.text_file ? read_text(*config.text_file) : read_project_text();
  const int64_t size = std::ssize(text.bytes);
  if (size / 10 <= config.context) {
    fail("'", text.name, "' holds ", size, " bytes of text, but a context of ", config.context, " needs ",
         10 * (config.context + 1),
         " so that the last tenth fills a window; give a longer text or a smaller --context");
  }
  ByteVocabulary vocabulary(text.bytes);
  const Tensor ids = tensor(vocabulary.encode(text.bytes, text.name));
  return {.text = std::move(text),
          .vocabulary = std::move(vocabulary),
          .training_ids = ids[Slice{.stop = size * 9 / 10}],
          .validation_ids = ids[Slice{.start = size * 9 / 10}]};
}

TextBatch random_batch(const Tensor& key, const Tensor& ids, const GptConfig& config,
                       const distributed::Group& group) {
  const Tensor starts = random::randint(key, {config.batch, 1}, 0, ids.size() - config.context, DType::i64);
  const Tensor places = distributed::own_rows(starts, group) + arange(config.context);
  return {.inputs = ids[places], .targets = ids[places + 1]};
}

double measure_loss(const Gpt& model, const Tensor& ids, const GptConfig& config,
                    std::optional<int64_t> most_batches, const distributed::Group& group) {
  const ScopedMode without_dropout(model, Mode::eval);

  // Padding gives the last batch the shape of the others. The loss passes over targets of kPadding.
  constexpr int64_t kPadding = -1;
  const int64_t predictions = ids.size() - 1;
  const int64_t batch_size = config.batch * config.context;
  const int64_t batches = (predictions + batch_size - 1) / batch_size;
  const auto in_batches = [&](const Tensor& row, int64_t filler) {
    return reshape(pad(row, {{0, batches * batch_size - predictions}}, filler),
                   {batches, config.batch, config.context});
  };
  const Tensor inputs = in_batches(ids[Slice{.stop = -1}], 0);
  const Tensor targets = in_batches(ids[Slice{.start = 1}], kPadding);

  const auto score = jit([&](const Tensor& x, const Tensor& y) {
    return std::pair(
        nn::cross_entropy(model(x), y, {.ignore_index = kPadding, .reduction = nn::Reduction::sum}),
        sum(y != kPadding));
  });
  const int64_t scored_batches = std::min(batches, most_batches.value_or(batches));
  double total_loss = 0;
  double total_count = 0;
  for (int64_t i = group.rank(); i < scored_batches; i += group.size()) {
    const int64_t batch = i * batches / scored_batches;
    const auto [loss, count] = score(inputs[batch], targets[batch]);
    total_loss += loss.item<double>();
    total_count += count.item<double>();
  }
  const DeviceScope host(Device::cpu());
  const auto totals =
      distributed::all_reduce(tensor<double>({total_loss, total_count}), group).to_vector<double>();
  return totals[0] / totals[1];
}

}  // namespace support
