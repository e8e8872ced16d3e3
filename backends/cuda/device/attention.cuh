// What lies between attention's products. The scores of some heads are a dense [heads x queries, keys] array.

/// A `Mask` is this, u8 for true to attend, or a type to add.
struct NoMask {};

template <class Mask>
constexpr bool kHides = true;
template <>
constexpr bool kHides<NoMask> = false;

template <class A>
__device__ A masked(A score, const NoMask* /*mask*/) {
  return score;
}
template <class A>
__device__ A masked(A score, const u8* attends) {
  return *attends != 0 ? score : -infinity<A>();
}
template <class A>
__device__ A masked(A score, const A* added) {
  return score + *added;
}

/// One query's scores, scaled and masked.
template <class A, int Width, class Mask>
struct Scores {
  struct Source {
    const A* products;
    const A* scale;
    const Mask* mask;
    i64 mask_strides[4];
    Space<3> queries;  // [batch, heads, queries]
    i64 first_query;   // of these heads
    i64 causal;
    typename Row<Width>::Shape shape;
  };

  Row<Width> row;
  const A* products;
  A scale;
  const Mask* mask;
  i64 mask_stride;
  i64 visible;     // how many of the first keys it may see
  i64 statistics;  // where its largest score is saved; the logarithm of its total is `queries` further on

  __device__ explicit Scores(const Source& source)
      : row(source.shape),
        products(source.products + row.start),
        scale(*source.scale),
        mask(source.mask),
        mask_stride(source.mask_strides[3]) {
    const i64 number = source.first_query + row.item;
    const i64 queries = source.queries.axes[2].size;
    i64 at[3];
    source.queries.locate(number, at);
    WEFT_FOR_EACH(axis, 3) mask += at[axis] * source.mask_strides[axis];
    visible = source.causal != 0 ? at[2] + 1 + source.shape.width - queries : source.shape.width;
    statistics = 2 * number - at[2];
  }

  __device__ Pack<A, Width> operator()(i64 column) const {
    if (column >= visible) return repeat<Width>(-infinity<A>());
    Pack<A, Width> pack = load<Width>(products + column);
    WEFT_FOR_EACH(i, Width) {
      pack[i] =
          column + i < visible ? masked(pack[i] * scale, mask + (column + i) * mask_stride) : -infinity<A>();
    }
    return pack;
  }

  /// exp(score - largest - log_total), and 0 for a key that is hidden, even if all are.
  __device__ Pack<A, Width> weights(i64 column, A largest, A log_total) const {
    if (column >= visible) return repeat<Width>(A{0});
    return map((*this)(column),
               [&](A v) { return v == -infinity<A>() ? 0 : exp_of(v - largest - log_total); });
  }
};

/// `weights` may lie where the products do.
template <class T, int Width, class Mask>
struct AttentionWeights {
  using A = Wide<T>;

  typename Scores<A, Width, Mask>::Source source;
  T* weights;
  A* saved;

  __device__ void run() const {
    const Scores<A, Width, Mask> scores(source);
    const Row<Width>& row = scores.row;
    const A largest = row.template fold<Max, A>(scores);
    const A log_total =
        log_of(row.template fold<Sum, A>([&](i64 column) { return scores.weights(column, largest, 0); }));
    row.for_each_pack([&](i64 column) {
      store_narrow(weights + row.start + column, scores.weights(column, largest, log_total));
    });
    if (!row.leads()) return;
    saved[scores.statistics] = largest;
    saved[scores.statistics + source.queries.axes[2].size] = log_total;
  }
};

/// Gives the weights again, and the products' cotangent, which may lie where that of the weights does.
template <class T, int Width, class Mask>
struct AttentionWeightsBackward {
  using A = Wide<T>;

  typename Scores<A, Width, Mask>::Source source;
  T* weights;
  const A* saved;
  const A* of_weights;
  T* of_products;

  __device__ void run() const {
    const Scores<A, Width, Mask> scores(source);
    const Row<Width>& row = scores.row;
    const A largest = row.exists ? saved[scores.statistics] : 0;
    const A log_total = row.exists ? saved[scores.statistics + source.queries.axes[2].size] : 0;
    const auto cotangent = [&](i64 column) {
      return column < scores.visible ? load<Width>(of_weights + row.start + column) : repeat<Width>(A{0});
    };
    const A expected = row.template fold<Sum, A>([&](i64 column) {
      return map(scores.weights(column, largest, log_total), cotangent(column),
                 [](A w, A g) { return w * g; });
    });
    row.for_each_pack([&](i64 column) {
      const Pack<A, Width> pack = scores.weights(column, largest, log_total);
      store_narrow(of_products + row.start + column,
                   map(pack, cotangent(column), [&](A w, A g) { return w * (g - expected) * scores.scale; }));
      store_narrow(weights + row.start + column, pack);
    });
  }
};
