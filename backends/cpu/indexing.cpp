#include <weft/backends/cpu/indexing.h>
#include <weft/backends/cpu/loops/scalar_ops.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/elements.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

constexpr int64_t kElementsPerTask = 32'768;

/// Finds the entries of x [outer, size, inner] that indices [outer, count, inner] name.
struct Lookup {
  int64_t outer;
  int64_t size;
  int64_t count;
  int64_t inner;
  View indices;
  Shape strides;  // of the indices, once broadcast
  IndexKind kind;

  explicit Lookup(const Step& step)
      : outer(step.inputs[0].shape[0]),
        size(step.inputs[0].shape[1]),
        count(step.inputs[1].shape[1]),
        inner(step.inputs[0].shape[2]),
        indices(step.inputs[1]),
        strides(indices.broadcast({outer, count, inner}).strides),
        kind(std::get<IndexAttrs>(step.attrs).kind) {}

  /// Whether one index serves a whole run of `inner` elements.
  bool picks_rows() const { return strides[2] == 0 || inner == 1; }

  /// In order and on one thread, so that the same bad index is reported every time.
  void check(const void* data) const {
    for (int64_t o = 0; o < indices.shape[0]; ++o) {
      for (int64_t j = 0; j < count; ++j) {
        for (int64_t i = 0; i < indices.shape[2]; ++i) {
          const int64_t offset = o * indices.strides[0] + j * indices.strides[1] + i * indices.strides[2];
          checked_index(kind, read_index(data, indices.dtype, offset), size);
        }
      }
    }
  }

  /// The offset in x for position [o, j, i], of indices that have been checked.
  int64_t offset(const void* data, int64_t o, int64_t j, int64_t i) const {
    const int64_t index = read_index(data, indices.dtype, o * strides[0] + j * strides[1] + i * strides[2]);
    return (o * size + (index < 0 ? index + size : index)) * inner + i;
  }
};

/// Where `inner` is 1.
template <class T>
void gather_within_rows(const Lookup& lookup, const T* x, const void* indices, T* out) {
  const int64_t count = lookup.count;
  parallel_for_ranges(lookup.outer, kElementsPerTask / count + 1, [&](int64_t begin, int64_t end) {
    for (int64_t o = begin; o < end; ++o) {
      for (int64_t j = 0; j < count; ++j) out[o * count + j] = x[lookup.offset(indices, o, j, 0)];
    }
  });
}

template <class T>
void gather(const Lookup& lookup, const T* x, const void* indices, T* out) {
  const int64_t inner = lookup.inner;
  if (inner == 1 && lookup.outer > 1) return gather_within_rows(lookup, x, indices, out);
  parallel_for_ranges(lookup.outer * lookup.count, kElementsPerTask / inner + 1,
                      [&](int64_t begin, int64_t end) {
                        for (int64_t row = begin; row < end; ++row) {
                          const int64_t o = row / lookup.count;
                          const int64_t j = row % lookup.count;
                          if (lookup.picks_rows()) {
                            std::copy_n(x + lookup.offset(indices, o, j, 0), inner, out + row * inner);
                          } else {
                            for (int64_t i = 0; i < inner; ++i)
                              out[row * inner + i] = x[lookup.offset(indices, o, j, i)];
                          }
                        }
                      });
}

// Tasks divide the axes that are not indexed. No two then touch one element, and each goes in the order of j.
template <class T, class Merge>
void scatter(const Lookup& lookup, const void* indices, const T* updates, T* out, const Merge& merge) {
  constexpr int64_t kStrip = 128;
  const int64_t strips = (lookup.inner + kStrip - 1) / kStrip;
  const int64_t grain = kElementsPerTask / (lookup.count * std::min(lookup.inner, kStrip)) + 1;
  parallel_for_ranges(lookup.outer * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t o = task / strips;
      const int64_t first = task % strips * kStrip;
      const int64_t width = std::min(kStrip, lookup.inner - first);
      const int64_t run = lookup.picks_rows() ? width : 1;
      for (int64_t j = 0; j < lookup.count; ++j) {
        const T* added = updates + (o * lookup.count + j) * lookup.inner;
        for (int64_t i = first; i < first + width; i += run) {
          T* target = out + lookup.offset(indices, o, j, i);
          std::transform(target, target + run, added + i, target, merge);
        }
      }
    }
  });
}

}  // namespace

Launch prepare_gather(const Step& step) {
  return [lookup = Lookup(step), out = step.outputs[0].type()](Operands x) {
    lookup.check(x.at<void>(1));
    if (out.shape.elements() == 0) return;
    with_element_type(out.dtype, [&]<class T>() { gather(lookup, x.at<T>(0), x.at<void>(1), x.at<T>(2)); });
  };
}

Launch prepare_scatter(const Step& step) {
  return [lookup = Lookup(step), updates = step.inputs[2].type()](Operands x) {
    if (updates.shape.elements() == 0) return;
    with_element_type(updates.dtype, [&]<class T>() {
      scatter(lookup, x.at<void>(1), x.at<T>(2), x.at<T>(3), [](T /*old*/, T update) { return update; });
    });
  };
}

Launch prepare_check_indices(const Step& step) {
  return [type = step.inputs[0].type(), bound = std::get<BoundAttrs>(step.attrs)](Operands x) {
    for (int64_t i = 0; i < type.shape.elements(); ++i) {
      checked_index(bound.kind, read_index(x.at<void>(0), type.dtype, i), bound.size);
    }
    std::copy_n(x.at<std::byte>(0), type.bytes(), x.at<std::byte>(1));
  };
}

Launch prepare_scatter_add(const Step& step) {
  return [lookup = Lookup(step), updates = step.inputs[2].type()](Operands x) {
    lookup.check(x.at<void>(1));
    if (updates.shape.elements() == 0) return;
    with_register_type(updates.dtype, [&]<class T>() {
      scatter(lookup, x.at<void>(1), x.at<T>(2), x.at<T>(3),
              [](T old, T update) { return combine<Reduction::sum>(old, update); });
    });
  };
}

}  // namespace weft::detail::cpu
