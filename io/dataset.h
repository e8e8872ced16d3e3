#pragma once

#include <weft/core/ops/random.h>
#include <weft/graph/module/reflect.h>

#include <concepts>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::io {

/// A dataset that draws random numbers: `dataset.example(index, key)`, with a key for `weft::random` that the
/// loader makes from its seed, the epoch and the index.
template <class T>
concept RandomDataset = requires(const T& dataset, int64_t index, const Tensor& key) {
  { dataset.size() } -> std::integral;
  dataset.example(index, key);
};

/// Anything with `size()` and either `dataset[index]`, like a `std::vector`, or `example(index, key)`.
///
/// An example is a tensor, or a struct, pair, tuple, vector or map of them. Several threads may ask for
/// examples at once. A tensor is no dataset by itself, because its size counts elements: see `TensorDataset`.
template <class T>
concept Dataset = RandomDataset<T> || (!std::same_as<T, Tensor> && requires(const T& dataset, int64_t index) {
                    { dataset.size() } -> std::integral;
                    dataset[index];
                  });

}  // namespace weft::io

namespace weft::detail {

/// `key` may be undefined unless the dataset is random.
template <io::Dataset Data>
auto example_of(const Data& dataset, int64_t index, const Tensor& key) {
  if constexpr (io::RandomDataset<Data>) {
    return dataset.example(index, key);
  } else {
    return dataset[index];
  }
}

/// Host tensors that are equally long.
class Columns {
 public:
  explicit Columns(TreeRef tree);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  int64_t rows() const { return tensors_.front().shape(0); }
  std::vector<Tensor> row(int64_t index) const;

 private:
  std::vector<Tensor> tensors_;
};

}  // namespace weft::detail

namespace weft::io {

/// The type of a dataset's examples, and of a loader's batches of them.
template <Dataset Data>
using ExampleOf = decltype(detail::example_of(std::declval<const Data&>(), 0, Tensor()));

/// The rows of tensors that are equally long, kept on the host: `TensorDataset(std::pair(images, labels))`.
template <class Example>
class TensorDataset {
 public:
  explicit TensorDataset(const Example& tensors)
      : columns_(detail::tree_ref(tensors)), structure_(detail::with_tensors(tensors, columns_.tensors())) {}
  /// `TensorDataset(images, labels)`, whose examples are tuples.
  template <std::same_as<Tensor>... More>
  TensorDataset(const Tensor& first, const Tensor& second, const More&... more)
      : TensorDataset(Example(first, second, more...)) {}

  int64_t size() const { return columns_.rows(); }
  Example operator[](int64_t index) const { return detail::with_tensors(structure_, columns_.row(index)); }

 private:
  detail::Columns columns_;
  Example structure_;
};

template <class... More>
TensorDataset(Tensor, Tensor, More...) -> TensorDataset<std::tuple<Tensor, Tensor, More...>>;

/// `size` examples that `make(index)` or `make(index, key)` reads or generates when they are needed.
template <class Make>
class FunctionDataset {
 public:
  FunctionDataset(int64_t size, Make make) : size_(size), make_(std::move(make)) {}

  int64_t size() const { return size_; }
  auto operator[](int64_t index) const
    requires std::invocable<const Make&, int64_t>
  {
    return make_(index);
  }
  auto example(int64_t index, const Tensor& key) const
    requires std::invocable<const Make&, int64_t, const Tensor&>
  {
    return make_(index, key);
  }

 private:
  int64_t size_;
  Make make_;
};

/// `dataset` with `change(example)` or `change(example, key)` applied to each example as it is read.
template <Dataset Data, class Change>
auto transform(Data dataset, Change change) {
  const auto size = static_cast<int64_t>(dataset.size());
  constexpr bool kDraws = !std::invocable<const Change&, ExampleOf<Data>>;
  if constexpr (!kDraws && !RandomDataset<Data>) {
    return FunctionDataset(size, [dataset = std::move(dataset), change = std::move(change)](int64_t index) {
      return change(dataset[index]);
    });
  } else {
    return FunctionDataset(
        size, [dataset = std::move(dataset), change = std::move(change)](int64_t index, const Tensor& key) {
          if constexpr (!kDraws) {
            return change(dataset.example(index, key));
          } else if constexpr (RandomDataset<Data>) {
            return change(dataset.example(index, random::fold_in(key, 0)), random::fold_in(key, 1));
          } else {
            return change(dataset[index], key);
          }
        });
  }
}

}  // namespace weft::io
