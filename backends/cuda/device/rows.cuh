// Softmax, the norms and cross-entropy, a team to a row. A row is read again for each pass, from the cache.
// Their fields are their op's operands, in order, and then the shape.

template <class T, int Width, bool Logarithm>
struct Softmax {
  using A = Wide<T>;

  const T* x;
  T* y;
  typename Row<Width>::Shape shape;

  __device__ void run() const {
    const Row<Width> row(shape);
    const auto read = [&](i64 column) { return load_wide<Width>(x + row.start + column); };
    const A largest = row.template fold<Max, A>(read);
    const A total = row.template fold<Sum, A>(
        [&](i64 column) { return map(read(column), [&](A v) { return exp_of(v - largest); }); });
    const A log_total = log_of(total);
    const auto finish = [&](A v) {
      return Logarithm ? v - largest - log_total : exp_of(v - largest) / total;
    };
    row.for_each_pack([&](i64 column) { store_narrow(y + row.start + column, map(read(column), finish)); });
  }
};

template <class T, int Width, bool Logarithm>
struct SoftmaxBackward {
  using A = Wide<T>;

  const T* cotangent;
  const T* y;
  T* dx;
  typename Row<Width>::Shape shape;

  __device__ void run() const {
    const Row<Width> row(shape);
    const auto both = [&](i64 column, auto f) {
      return map(load_wide<Width>(cotangent + row.start + column), load_wide<Width>(y + row.start + column),
                 f);
    };
    const A total = row.template fold<Sum, A>(
        [&](i64 column) { return both(column, [](A g, A v) { return Logarithm ? g : g * v; }); });
    const auto finish = [&](A g, A v) { return Logarithm ? g - exp_of(v) * total : v * (g - total); };
    row.for_each_pack([&](i64 column) { store_narrow(dx + row.start + column, both(column, finish)); });
  }
};

/// What takes one row to mean 0, if `Centered`, and to mean square 1.
template <class T, int Width, bool Centered>
struct Standardizer {
  using A = Wide<T>;

  const T* values;
  A rough_mean = 0;
  A correction = 0;  // the rough mean's rounding error, which a small variance would magnify
  A scale = 1;

  __device__ Standardizer(const Row<Width>& row, const T* x, A eps) : values(x + row.start) {
    const auto width = static_cast<A>(row.width);
    if (Centered) {
      rough_mean = row.template fold<Sum, A>(*this) / width;
      correction = row.template fold<Sum, A>(*this) / width;
    }
    const A squares = row.template fold<Sum, A>(
        [&](i64 column) { return map((*this)(column), [](A v) { return v * v; }); });
    scale = 1 / sqrt_of(squares / width + eps);
  }

  __device__ Pack<A, Width> operator()(i64 column) const {
    return map(load_wide<Width>(values + column), [&](A v) { return (v - rough_mean - correction) * scale; });
  }
};

template <class T, int Width, bool Centered>
struct Norm {
  using A = Wide<T>;

  const T* x;
  const A* weight;
  const A* bias;
  const A* eps;
  T* y;
  typename Row<Width>::Shape shape;

  __device__ void run() const {
    const Row<Width> row(shape);
    const Standardizer<T, Width, Centered> standardized(row, x, *eps);
    row.for_each_pack([&](i64 column) {
      const auto scaled =
          map(standardized(column), load<Width>(weight + column), [](A v, A w) { return v * w; });
      store_narrow(y + row.start + column,
                   map(scaled, load<Width>(bias + column), [](A v, A b) { return v + b; }));
    });
  }
};

template <class T, int Width, bool Centered>
struct NormBackward {
  using A = Wide<T>;

  const T* cotangent;
  const T* x;
  const A* weight;
  const A* eps;
  T* dx;
  A* statistics;  // [rows, 3]: the standardizer's numbers, for the weight's gradient
  typename Row<Width>::Shape shape;

  __device__ void run() const {
    const Row<Width> row(shape);
    const Standardizer<T, Width, Centered> standardized(row, x, *eps);
    const auto times = [](A a, A b) { return a * b; };
    const auto weighted = [&](i64 column) {
      return map(load_wide<Width>(cotangent + row.start + column), load<Width>(weight + column), times);
    };
    const auto width = static_cast<A>(row.width);
    const A along = row.template fold<Sum, A>([&](i64 column) {
      return map(weighted(column), standardized(column), times);
    }) / width;
    const A mean = Centered ? row.template fold<Sum, A>(weighted) / width : 0;
    const auto finish = [&](A g, A v) { return (g - v * along - mean) * standardized.scale; };
    row.for_each_pack([&](i64 column) {
      store_narrow(dx + row.start + column, map(weighted(column), standardized(column), finish));
    });
    if (!row.leads()) return;
    statistics[3 * row.item] = standardized.rough_mean;
    statistics[3 * row.item + 1] = standardized.correction;
    statistics[3 * row.item + 2] = standardized.scale;
  }
};

template <class T, int Width, class Label>
struct CrossEntropy {
  using A = Wide<T>;

  const T* logits;
  const Label* labels;
  const A* smoothing;
  A* losses;
  A* logsumexps;
  typename Row<Width>::Shape shape;
  i64 ignored;
  Failure* failure;
  u64 failure_code;

  __device__ void run() const {
    const Row<Width> row(shape);
    const auto read = [&](i64 column) { return load_wide<Width>(logits + row.start + column); };

    // A vocabulary's row does not stay in the cache, so one pass keeps both the maximum and the sum.
    A own_largest = -infinity<A>();
    A own_total = 0;
    const auto weight = [](A v, A largest) { return v == -infinity<A>() ? 0 : exp_of(v - largest); };
    row.for_each_pack([&](i64 column) {
      const Pack<A, Width> pack = read(column);
      A largest = own_largest;
      WEFT_FOR_EACH(i, Width) largest = Max::combine(largest, pack[i]);
      if (largest != own_largest) own_total *= weight(own_largest, largest);
      own_largest = largest;
      WEFT_FOR_EACH(i, Width) own_total += weight(pack[i], largest);
    });
    const A largest = row.template reduce<Max>(own_largest);
    const A log_total = log_of(row.template reduce<Sum>(own_total * weight(own_largest, largest)));

    // Distances below the maximum keep their precision when every logit is large.
    A spread = 0;
    if (*smoothing != 0) {
      const auto distances = [&](i64 column) { return map(read(column), [&](A v) { return largest - v; }); };
      spread = *smoothing * row.template fold<Sum, A>(distances) / static_cast<A>(shape.width);
    }
    if (!row.leads()) return;
    const i64 label = labels[row.item];
    logsumexps[row.item] = largest + log_total;
    losses[row.item] = 0;
    if (label == ignored) return;
    if (label < 0 || label >= shape.width) return failure->report(failure_code, label, shape.width);
    losses[row.item] = (1 - *smoothing) * (largest - widen(logits[row.start + label])) + spread + log_total;
  }
};
