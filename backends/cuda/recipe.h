#pragma once

#include <weft/backends/cuda/launch.h>

#include <variant>
#include <vector>

namespace weft::detail::cuda {

/// Builds a step's launch from smaller ones, which work on its operands and on scratch memory. They run in
/// the order given. Every view passed to it is made from one that it gave.
class Recipe {
 public:
  /// A kernel's field: a view's address, or a number. 0 serves as a null pointer.
  using Argument = std::variant<int64_t, View>;

  Recipe(const Step& step, const Target& target);

  View input(size_t position) const { return operands_.at(position); }
  View output(size_t position) const { return operands_.at(input_count_ + position); }
  /// Dense, and aligned as an allocation is.
  View scratch(const TensorType& type);
  /// For preparing a launch on these views.
  const Target& target() const { return target_; }

  /// `from` broadcasts to `to`, and is cast if their dtypes differ.
  void copy(const View& from, const View& to);
  void fill(const View& to, double value);
  /// Adds up the axes along which `to`, which is dense, has size 1.
  void sum(const View& from, const View& to);
  /// a [..., m, k] times b [..., k, n], with any strides. The rows of `to` are contiguous.
  void matmul(const View& a, const View& b, const View& to);
  void kernel(const KernelSource& source, Grid grid, std::vector<Argument> arguments);
  /// `launch` is called with the addresses of `operands`, and a workspace of its own.
  void add(Launch launch, std::span<const View> operands);
  void add(Launch launch, std::initializer_list<View> operands) {
    add(std::move(launch), std::span(operands.begin(), operands.size()));
  }
  void add(const Step& step);

  Launch finish();

 private:
  struct Place {
    static constexpr int32_t kScratch = -1;

    int32_t operand;
    int64_t offset;  // in bytes
  };

  struct Part {
    Launch launch;
    std::vector<Place> places;
  };

  Target target_;
  size_t input_count_;
  std::vector<View> operands_;  // operand i is all of buffer i; scratch buffers follow
  std::vector<int64_t> scratch_offsets_;
  int64_t scratch_bytes_ = 0;
  std::vector<Part> parts_;
};

}  // namespace weft::detail::cuda
