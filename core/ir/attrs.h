#pragma once

#include <weft/core/tensor_impl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

// What an op needs to know besides its inputs. Attributes are part of a graph's structure, so no real number
// is one: those are rank-0 inputs, and changing them compiles nothing.
namespace weft::detail {

struct Graph;

/// An immutable graph that any number of nodes may share. Compared by structure.
class Subgraph {
 public:
  explicit Subgraph(Graph graph);
  /// A graph that computes all that `base` does, from the same inputs, and has more outputs after those of
  /// `base`.
  Subgraph(Graph graph, const Subgraph& base);

  const Graph& graph() const;
  /// The subgraph that this one extends, or null.
  const Subgraph* base() const;
  /// Whether that is true of any node in it, at any depth.
  bool has_effect() const;
  bool can_fail() const;

  uint64_t hash() const;
  bool operator==(const Subgraph& other) const;

  struct Hash {
    size_t operator()(const Subgraph& subgraph) const { return subgraph.hash(); }
  };

 private:
  struct Shared;
  std::shared_ptr<const Shared> shared_;
};

/// A short name, made from its hash.
std::string to_string(const Subgraph& subgraph);

struct CastAttrs {
  DType dtype;
  bool operator==(const CastAttrs&) const = default;
};

struct ShapeAttrs {
  Shape shape;
  bool operator==(const ShapeAttrs&) const = default;
};

struct AxesAttrs {
  Shape axes;
  bool operator==(const AxesAttrs&) const = default;
};

struct IotaAttrs {
  int64_t count;
  DType dtype;
  bool operator==(const IotaAttrs&) const = default;
};

/// Along each axis: `shape` elements, from `start`, `step` apart. A step may be negative.
struct WindowAttrs {
  Shape start;
  Shape step;
  Shape shape;
  bool operator==(const WindowAttrs&) const = default;
};

struct PartsAttrs {
  int axis;
  std::vector<int64_t> sizes;  // of each part along the axis
  bool operator==(const PartsAttrs&) const = default;
};

struct MatmulAttrs {
  bool transpose_a = false;
  bool transpose_b = false;
  bool operator==(const MatmulAttrs&) const = default;
};

/// The convolution from x to y, whichever of its three ops this is. Each shape has an entry per spatial axis.
struct ConvAttrs {
  Shape size;  // of x
  Shape window;
  Shape stride;
  Shape dilation;
  Shape pad_before;  // zeros around x; neither is negative
  Shape pad_after;
  int64_t groups = 1;
  bool operator==(const ConvAttrs&) const = default;
};

/// As `ConvAttrs`.
struct PoolAttrs {
  Shape size;
  Shape window;
  Shape stride;
  Shape pad_before;
  Shape pad_after;
  bool operator==(const PoolAttrs&) const = default;
};

struct BatchNormAttrs {
  bool relu = false;  // applied to the result
  bool operator==(const BatchNormAttrs&) const = default;
};

struct GramAttrs {
  bool of_columns;  // x^T x if true, x x^T if false
  bool operator==(const GramAttrs&) const = default;
};

struct TriangleAttrs {
  bool lower;
  bool unit_diagonal;  // the diagonal is taken to be ones, and is not read
  bool operator==(const TriangleAttrs&) const = default;
};

/// What the integers mean, which decides whether -1 is the last entry or a mistake, and how errors read.
enum class IndexKind : uint8_t { position, embedding_id, label, cache_slot };

struct IndexAttrs {
  IndexKind kind = IndexKind::position;
  bool operator==(const IndexAttrs&) const = default;
};

struct SortAttrs {
  int64_t count;  // how many of the leading positions are wanted
  bool descending;
  bool operator==(const SortAttrs&) const = default;
};

struct GeluAttrs {
  bool tanh_form;
  bool operator==(const GeluAttrs&) const = default;
};

struct SoftmaxAttrs {
  bool logarithm;
  bool operator==(const SoftmaxAttrs&) const = default;
};

struct NormAttrs {
  bool centered;                 // layer norm if true, RMS norm if false
  bool affine_gradients = true;  // norm_backward: also return the weight's and the bias's
  bool operator==(const NormAttrs&) const = default;
};

struct CrossEntropyAttrs {
  int64_t ignore_index;
  bool operator==(const CrossEntropyAttrs&) const = default;
};

struct AttentionAttrs {
  bool causal;
  bool operator==(const AttentionAttrs&) const = default;
};

struct BoundAttrs {
  IndexKind kind;
  int64_t size;
  bool operator==(const BoundAttrs&) const = default;
};

struct MessageAttrs {
  std::string message;
  bool operator==(const MessageAttrs&) const = default;
};

/// How a collective makes one element of the ranks' several, if it does. A mean is of floats, and bools have
/// no sum. bf16 and f16 accumulate in f32.
enum class Combine : uint8_t { none, sum, mean, max, min };

std::string to_string(Combine combine);

struct CollectiveAttrs {
  int rank;  // this process's
  int ranks;
  Combine combine = Combine::none;
  int root = 0;
  bool operator==(const CollectiveAttrs&) const = default;
};

// The subgraphs of one node all take the same inputs, so what they capture can be appended to each.

struct CallAttrs {
  Subgraph body;
  bool recompute = false;  // the gradient runs the body again instead of keeping its intermediate results
  bool operator==(const CallAttrs&) const = default;
};

struct CondAttrs {
  Subgraph if_true;
  Subgraph if_false;
  bool operator==(const CondAttrs&) const = default;
};

struct WhileAttrs {
  Subgraph condition;  // gives one bool
  Subgraph body;       // gives new values for its first inputs, the carries
  bool operator==(const WhileAttrs&) const = default;
};

/// The body takes the carries, one entry of each sequence, and constants. It gives the carries and entries to
/// stack.
struct ScanAttrs {
  Subgraph body;
  size_t carries;
  size_t sequences;
  int64_t length;
  bool reverse;
  bool operator==(const ScanAttrs&) const = default;
};

struct CustomGradientAttrs {
  Subgraph backward;  // as apply_custom_gradient describes it
  size_t results;
  bool operator==(const CustomGradientAttrs&) const = default;
};

using Attrs = std::variant<std::monostate, CastAttrs, ShapeAttrs, AxesAttrs, IotaAttrs, WindowAttrs,
                           PartsAttrs, MatmulAttrs, IndexAttrs, SortAttrs, GeluAttrs, SoftmaxAttrs, NormAttrs,
                           CrossEntropyAttrs, AttentionAttrs, BoundAttrs, MessageAttrs, CallAttrs, CondAttrs,
                           WhileAttrs, ScanAttrs, CustomGradientAttrs, ConvAttrs, PoolAttrs, BatchNormAttrs,
                           GramAttrs, TriangleAttrs, CollectiveAttrs>;

/// The graphs that a node with these attributes owns.
std::vector<Subgraph> subgraphs_of(const Attrs& attrs);
/// `attrs` with `subgraphs` in place of its own.
Attrs with_subgraphs(Attrs attrs, std::span<const Subgraph> subgraphs);

uint64_t hash_of(const Attrs& attrs);
/// Such as "{axis=1, sizes=[2, 3]}"; empty for an op with no attributes.
std::string describe(const Attrs& attrs);

/// Throws the `IndexError` that every back end reports for `index` on an axis of `size`.
[[noreturn]] void fail_index(IndexKind kind, int64_t index, int64_t size);

/// `index` as an offset along an axis of `size`.
inline int64_t checked_index(IndexKind kind, int64_t index, int64_t size) {
  const int64_t offset = index < 0 && kind == IndexKind::position ? index + size : index;
  if (offset < 0 || offset >= size) fail_index(kind, index, size);
  return offset;
}

}  // namespace weft::detail
