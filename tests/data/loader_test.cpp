#include <weft/core/ops.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/io/loader.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <set>
#include <thread>

#include "support/matchers.h"

namespace weft::test {
namespace {

using Indices = std::vector<int64_t>;
using io::Loader;
using testing::ElementsAre;
using testing::UnorderedElementsAreArray;

Indices up_to(int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Each example is its own index.
Loader<Tensor> counting(int64_t count, const io::LoaderOptions& options) {
  return Loader(io::TensorDataset(arange(count)), options);
}

/// Each example is its index and a random number.
Loader<Tensor> noisy(int64_t count, const io::LoaderOptions& options) {
  const auto add_noise = [](const Tensor& index, const Tensor& key) {
    return stack({index, random::randint(key, {}, 0, 1 << 30)});
  };
  return Loader(io::transform(io::TensorDataset(arange(count)), add_noise), options);
}

Loader<Tensor> of_function(int64_t count, std::function<Tensor(int64_t)> make,
                           const io::LoaderOptions& options) {
  return Loader(io::FunctionDataset(count, std::move(make)), options);
}

std::vector<Indices> take(Loader<Tensor>& loader, int64_t count) {
  std::vector<Indices> batches;
  while (std::ssize(batches) < count) batches.push_back(loader.next().to_vector<int64_t>());
  return batches;
}

Indices one_epoch(Loader<Tensor>& loader) {
  Indices all;
  for (const Tensor& batch : loader) std::ranges::copy(batch.to_vector<int64_t>(), std::back_inserter(all));
  return all;
}

struct Sentence {
  Tensor ids;
  Tensor label;
};

TEST(Loader, GivesATupleForSeveralTensors) {
  Loader loader(io::TensorDataset(arange(3), tensor<float>({7, 8, 9}), arange(4, 7)), {.batch_size = 2});
  const auto [first, second, third] = loader.next();
  EXPECT_THAT(first, HasValues({0, 1}));
  EXPECT_THAT(second, HasValues({7, 8}));
  EXPECT_THAT(third, HasValues({4, 5}));
}

TEST(Loader, StacksEachTensorAndKeepsTheShortLastBatch) {
  const Sentence all{.ids = reshape(arange(6), {3, 2}), .label = tensor<float>({7, 8, 9})};
  Loader loader(io::TensorDataset{all}, {.batch_size = 2});

  ASSERT_EQ(loader.batches_per_epoch(), 2);
  const Sentence first = loader.next();
  EXPECT_THAT(first.ids, IsTensor(DType::i32, {2, 2}, {0, 1, 2, 3}));
  EXPECT_THAT(first.label, IsTensor(DType::f32, {2}, {7, 8}));
  EXPECT_THAT(loader.next().ids, IsTensor(DType::i32, {1, 2}, {4, 5}));
  EXPECT_EQ(loader.epoch(), 1);
  EXPECT_THAT(loader.next().label, HasValues({7, 8}));
}

TEST(Loader, BatchesMapsOfTensors) {
  using Example = std::map<std::string, Tensor>;
  Loader loader(std::vector<Example>{{{"x", full({}, 1)}}, {{"x", full({}, 2)}}}, {.batch_size = 2});
  EXPECT_THAT(loader.next().at("x"), HasValues({1, 2}));
}

TEST(Loader, LoopTakesWhatIsLeftOfTheEpoch) {
  auto loader = counting(7, {.batch_size = 2, .drop_last = true});
  loader.next();
  EXPECT_THAT(one_epoch(loader), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(one_epoch(loader), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST(Loader, ShufflesAnewForEachEpochAndSeed) {
  auto loader = counting(50, {.batch_size = 8, .shuffle = true, .seed = 1});
  auto twin = counting(50, {.batch_size = 5, .shuffle = true, .seed = 1});
  auto other = counting(50, {.batch_size = 8, .shuffle = true, .seed = 2});

  const Indices first = one_epoch(loader);
  EXPECT_THAT(first, UnorderedElementsAreArray(up_to(50)));
  EXPECT_NE(first, up_to(50));
  EXPECT_EQ(first, one_epoch(twin));
  EXPECT_NE(first, one_epoch(other));
  EXPECT_NE(first, one_epoch(loader));
}

TEST(Loader, GivesEachExampleANewKeyInEachEpoch) {
  auto loader = noisy(10, {});
  std::set<int64_t> draws;
  for (const Indices& example : take(loader, 30)) draws.insert(example[1]);
  EXPECT_EQ(draws.size(), 30);
}

TEST(Loader, StackedTransformsDrawApart) {
  const auto draw = [](const Tensor& key) { return random::bits(key, {1}); };
  const io::FunctionDataset drawn(1, [=](int64_t /*index*/, const Tensor& key) { return draw(key); });
  const auto twice =
      io::transform(drawn, [=](const Tensor& x, const Tensor& key) { return concatenate({x, draw(key)}); });
  Loader loader(io::transform(twice, [](const Tensor& x) { return x[0] == x[1]; }));
  EXPECT_THAT(loader.next(), IsTensor(DType::bool_, {1}, {0}));
}

TEST(Loader, BatchesDoNotDependOnTheWorkerCount) {
  auto alone = noisy(23, {.batch_size = 4, .shuffle = true, .workers = 0});
  const auto expected = take(alone, 20);
  for (const int64_t workers : {1, 2, 5}) {
    auto loader = noisy(23, {.batch_size = 4, .shuffle = true, .workers = workers});
    EXPECT_EQ(take(loader, 20), expected) << workers;
  }
}

TEST(Loader, ResumesFromItsStateAtEveryPosition) {
  auto original = noisy(10, {.batch_size = 4, .shuffle = true, .seed = 3, .workers = 2});
  // This one has another seed, and has already read ahead from somewhere else.
  auto resumed = noisy(10, {.batch_size = 4, .shuffle = true, .seed = 4});
  for (int step = 0; step < 8; ++step) {
    load(std::tie(resumed), state(std::tie(original)));
    auto copy = clone(original);
    const auto expected = take(copy, 4);
    EXPECT_EQ(take(resumed, 4), expected);
    EXPECT_EQ(take(original, 1).front(), expected.front());
  }
  const State position = state(original);
  EXPECT_THAT(position.at("seed"), IsTensor(DType::i64, {}, {3}));
  EXPECT_THAT(position.at("epoch"), IsTensor(DType::i64, {}, {2}));
  EXPECT_THAT(position.at("batch"), IsTensor(DType::i64, {}, {2}));
}

TEST(Loader, RefusesAPositionBeyondItsEpoch) {
  auto longer = counting(10, {});
  longer.seek(0, 7);
  auto shorter = counting(5, {});
  load(shorter, state(longer));
  EXPECT_ERROR(shorter.next(), "batch 7", "5 batches");
  EXPECT_ERROR(shorter.seek(1, 5), "batch 5 of epoch 1");
  shorter.seek(1, 4);
  EXPECT_THAT(shorter.next(), HasValues({4}));
}

TEST(Loader, ShardsTogetherGiveTheBatchesOfOneLoader) {
  for (const int64_t count : {1, 7, 12, 13}) {
    for (const int64_t shards : {2, 3}) {
      auto whole = noisy(count, {.batch_size = 2 * shards, .shuffle = true, .workers = 0});
      std::vector<Indices> joined(2 * whole.batches_per_epoch());
      for (int64_t shard = 0; shard < shards; ++shard) {
        auto part = noisy(count, {.batch_size = 2, .shuffle = true, .shard = {shard, shards}, .workers = 0});
        ASSERT_EQ(part.batches_per_epoch(), whole.batches_per_epoch());
        for (Indices& batch : joined) std::ranges::copy(take(part, 1).front(), std::back_inserter(batch));
      }
      EXPECT_EQ(joined, take(whole, std::ssize(joined))) << count << " examples, " << shards << " shards";
    }
  }
}

TEST(Loader, ShardWithNoExampleGetsAnEmptyBatch) {
  auto loader = noisy(1, {.shard = {1, 2}});
  EXPECT_THAT(loader.next(), HasType(DType::i32, {0, 2}));
}

TEST(Loader, PadsTheNamedTensors) {
  const std::vector<Sentence> sentences{{tensor<int32_t>({1, 2, 3}), ones({1, 2})},
                                        {tensor<int32_t>({4}), ones({2, 1})}};
  Loader loader(sentences, {.batch_size = 2, .padding = {{"ids", -100, 4}, {"label"}}});
  const Sentence batch = loader.next();
  EXPECT_THAT(batch.ids, IsTensor(DType::i32, {2, 4}, {1, 2, 3, -100, 4, -100, -100, -100}));
  EXPECT_THAT(batch.label, IsTensor(DType::f32, {2, 2, 2}, {1, 1, 0, 0, 1, 0, 1, 0}));

  EXPECT_ERROR(Loader(sentences, {.batch_size = 2}).next(), "\"ids\" is i32[3] in example 0",
               "i32[1] in example 1", ".padding");
  EXPECT_ERROR(Loader(sentences, {.padding = {{"idz"}}}).next(), "\"idz\"", "\"ids\", \"label\"");
}

TEST(Loader, BucketsHoldEveryExampleOnceAndAreMixed) {
  Indices lengths;
  for (int64_t index = 0; index < 60; ++index) lengths.push_back(1 + index * 7 % 12);
  auto loader =
      of_function(60, [&](int64_t index) { return full({lengths[index]}, index); },
                  {.batch_size = 3, .shuffle = true, .padding = {{"", -1, 4}}, .buckets = {lengths, {4, 8}}});

  Indices seen;
  Indices widths;
  for (const Tensor& batch : loader) {
    widths.push_back(batch.shape(1));
    for (const int64_t index : batch[{Slice{}, 0}].to_vector<int64_t>()) {
      EXPECT_EQ((lengths[index] + 3) / 4 * 4, batch.shape(1));
      seen.push_back(index);
    }
  }
  EXPECT_THAT(seen, UnorderedElementsAreArray(up_to(60)));
  EXPECT_EQ(widths.size(), 3 * 7);  // 20 examples in each bucket
  EXPECT_FALSE(std::ranges::is_sorted(widths));
}

TEST(Loader, ErrorArrivesWithItsBatchAndLosesNothing) {
  for (const int64_t workers : {0, 3}) {
    std::atomic<bool> broken = true;
    const auto read = [&](int64_t index) {
      if (index == 2 && broken) fail("cannot read cat.png");
      if (index == 3) throw std::out_of_range("the dataset's own error");
      return full({}, index);
    };
    auto loader = of_function(5, read, {.workers = workers});
    EXPECT_THAT(take(loader, 2), ElementsAre(Indices{0}, Indices{1}));
    EXPECT_ERROR(loader.next(), "example 2", "cat.png");
    broken = false;
    EXPECT_THAT(loader.next(), HasValues({2}));
    EXPECT_THROW(loader.next(), std::out_of_range);
  }
}

TEST(Loader, ReadsOnTheHostAndDeliversToTheDeviceItWasMadeOn) {
  for (const int64_t workers : {0, 1}) {
    const auto describe = [caller = std::this_thread::get_id()](int64_t /*index*/) {
      return tensor<bool>({default_device() == Device::cpu(), std::this_thread::get_id() != caller});
    };
    auto loader = [&] {
      const DeviceScope scope(Device::reference());
      return of_function(1, describe, {.workers = workers});
    }();
    const Tensor batch = loader.next();
    EXPECT_EQ(batch.device(), Device::reference());
    EXPECT_THAT(batch, HasValues({1, static_cast<double>(workers)}));
  }
}

TEST(Loader, RefusesExamplesThatCannotBeBatched) {
  const std::vector<std::pair<Tensor, int>> with_plain_label{{ones({1}), 3}};
  EXPECT_ERROR(Loader(with_plain_label).next(), "\"1\"", "not a tensor");
  const std::vector<std::vector<Tensor>> ragged{{ones({})}, {ones({}), ones({})}};
  EXPECT_ERROR(Loader(ragged, {.batch_size = 2}).next(), "example 1 holds \"0\", \"1\"");
  EXPECT_ERROR(io::TensorDataset(Sentence{ones({3}), ones({2})}), "\"ids\" has 3 rows", "\"label\" has 2");
  EXPECT_INDEX_ERROR(io::TensorDataset(ones({3}))[3], "no example 3");
  static_assert(!io::Dataset<Tensor>);
}

TEST(Loader, RefusesBadOptions) {
  EXPECT_ERROR(counting(0, {}), "no examples");
  EXPECT_ERROR(counting(3, {.batch_size = 0}), "batch_size");
  EXPECT_ERROR(counting(3, {.batch_size = 4, .drop_last = true}), "drop_last", "3 examples");
  EXPECT_ERROR(counting(3, {.shard = {2, 2}}), "no shard 2 among 2");
  EXPECT_ERROR(counting(3, {.workers = -1}), "-1 workers");
  EXPECT_ERROR(counting(3, {.buckets = {{1, 2}, {4}}}), "2 lengths", "3 examples");
  EXPECT_ERROR(counting(2, {.buckets = {{1, 2}, {4, 4}}}), "[4, 4]", "ascending");
}

}  // namespace
}  // namespace weft::test
