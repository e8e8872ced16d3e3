#pragma once

#include <weft/backends/cuda/launch.h>
#include <weft/core/function_ref.h>
#include <weft/graph/compiler/kernel_builder.h>

#include <variant>
#include <vector>

namespace weft::detail::cuda {

/// Inputs for a loop that need no memory, and are no part of its code: 0, 1, 2... and one number, as i64.
inline View counting_view(const Shape& shape) { return View::dense(kCountingBuffer, {shape, DType::i64}); }
inline View number_view(int64_t value) { return {kCountingBuffer, DType::i64, value, {}, {}}; }

/// Builds a step's launch from smaller ones, which work on its operands and on scratch memory. They run in
/// the order given. Every view passed to it is made from one that it gave, or from those above.
class Recipe {
 public:
  /// A kernel's field: a view's address, a number, or several numbers. 0 serves as a null pointer.
  using Argument = std::variant<int64_t, View, std::vector<int64_t>>;
  /// One position's results from its inputs, in the form that graph/compiler/kernel_ops.h describes.
  using Formula = FunctionRef<std::vector<Expr>(std::span<const Expr> inputs)>;

  Recipe(const Step& step, const Target& target);

  View input(size_t position) const { return operands_.at(position); }
  View output(size_t position) const { return operands_.at(input_count_ + position); }
  /// The inputs and then the outputs.
  std::span<const View> operands() const { return operands_; }
  /// Dense, and aligned as an allocation is.
  View scratch(const TensorType& type);
  /// For preparing a launch on these views.
  const Target& target() const { return target_; }

  /// A fused loop. Inputs broadcast to the outputs' shape, and results are cast to their dtypes.
  void map(const std::vector<View>& inputs, const std::vector<View>& outputs, Formula formula);
  /// A loop over `shape` that adds up each result. `totals` are dense and alike, and broadcast to `shape`.
  void map_and_sum(const Shape& shape, const std::vector<View>& inputs, const std::vector<View>& totals,
                   Formula formula);
  /// `from` broadcasts to `to`, and is cast if their dtypes differ.
  void copy(const View& from, const View& to);
  void fill(const View& to, double value);
  /// Adds up the axes along which `to`, which is dense, has size 1.
  void sum(const View& from, const View& to);
  /// a [..., m, k] times b [..., k, n], with any strides. The rows of `to` are contiguous.
  void matmul(const View& a, const View& b, const View& to);
  void kernel(const KernelSource& source, Grid grid, const std::vector<Argument>& arguments);
  /// `launch` is called with the addresses of `operands`, and a workspace of its own.
  void add(Launch launch, std::span<const View> operands);
  void add(Launch launch, std::initializer_list<View> operands) {
    add(std::move(launch), std::span(operands.begin(), operands.size()));
  }
  void add(Launch launch, const Step& step);
  void add(const Step& step) { add(prepare(step, target_), step); }

  Launch finish();

 private:
  struct Place {
    static constexpr int32_t kScratch = -1;
    static constexpr int32_t kNowhere = -2;  // for a counting view, whose address is its offset

    int32_t operand;
    int64_t offset;  // in bytes
  };

  struct Part {
    Launch launch;
    std::vector<Place> places;
  };

  Place place_of(const View& view) const;

  Target target_;
  size_t input_count_;
  std::vector<View> operands_;  // operand i is all of buffer i; scratch buffers follow
  std::vector<int64_t> scratch_offsets_;
  int64_t scratch_bytes_ = 0;
  std::vector<Part> parts_;
};

}  // namespace weft::detail::cuda
