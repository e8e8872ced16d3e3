// Running sums and sorting along rows.

/// Each member of a team takes one stretch of the row. `Total` is f64 for floats.
template <class T, class Total>
struct Cumsum {
  const T* x;
  T* y;
  Row<1>::Shape shape;

  __device__ void run() const {
    const Row<1> row(shape);
    const i64 stretch = (row.width + row.size - 1) / row.size;
    const i64 begin = row.start + row.rank * stretch;
    const i64 end = Min::combine(begin + stretch, row.start + row.width);

    __shared__ Total of_stretches[kBlockThreads];
    Total total = 0;
    for (i64 i = begin; i < end; ++i) total = Sum::combine<Total>(total, x[i]);
    of_stretches[threadIdx.x] = total;
    __syncthreads();

    total = 0;
    for (int before = row.rank; before > 0; --before)
      total = Sum::combine(total, of_stretches[threadIdx.x - before]);
    for (i64 i = begin; i < end; ++i) {
      total = Sum::combine<Total>(total, x[i]);
      y[i] = static_cast<T>(total);
    }
  }
};

/// An integer in the order of `value`, with NaN largest and the two zeros equal.
/// A `reversal` of -1 turns the order round.
template <class T>
__device__ i64 sort_key(T value, i64 reversal) {
  if constexpr (kIsFloat<Wide<T>>) {
    const f64 real = widen(value);
    const i64 largest = Min::identity<i64>();
    const i64 magnitude = real == real ? bit_cast<i64>(real) & largest : largest;
    return (real < 0 ? -magnitude : magnitude) ^ reversal;
  } else {
    return static_cast<i64>(value) ^ reversal;
  }
}

/// The position that sorting would put first.
template <class T>
struct FirstInOrder {
  const T* x;
  i64* positions;
  Row<1>::Shape shape;
  i64 reversal;

  __device__ void run() const {
    const Row<1> row(shape);
    const i64 none = Min::identity<i64>();
    i64 own_key = none;
    i64 own_position = none;
    row.for_each_pack([&](i64 column) {
      const i64 key = sort_key(x[row.start + column], reversal);
      if (key >= own_key && own_position != none) return;
      own_key = key;
      own_position = column;
    });
    const i64 first = row.reduce<Min>(row.reduce<Min>(own_key) == own_key ? own_position : none);
    if (row.leads()) positions[row.item] = first;
  }
};

// A merge sort in which every element finds its own place, so that no thread waits for another.

struct alignas(16) SortEntry {
  i64 key;
  i64 position;
};

/// Sorts each `run` elements of a row, by counting those that go before.
template <class T>
struct SortRuns {
  Space<2> elements;
  const T* x;
  SortEntry* sorted;
  i64 run_length;
  i64 reversal;

  __device__ void run() const {
    if (thread_number() >= elements.count) return;
    i64 at[2];
    elements.locate(thread_number(), at);
    const i64 row = thread_number() - at[1];
    const i64 begin = at[1] & -run_length;
    const i64 end = Min::combine(begin + run_length, elements.axes[1].size);
    const i64 key = sort_key(x[thread_number()], reversal);
    i64 place = begin;
#pragma unroll 1
    for (i64 other = begin; other < end; ++other) {
      const i64 other_key = sort_key(x[row + other], reversal);
      place += other_key < key || (other_key == key && other < at[1]) ? 1 : 0;
    }
    sorted[row + place] = {key, at[1]};
  }
};

/// Merges sorted runs in pairs, by searching the other one.
struct MergeRuns {
  Space<2> elements;
  const SortEntry* runs;
  SortEntry* merged;
  i64 run_length;

  __device__ void run() const {
    if (thread_number() >= elements.count) return;
    i64 at[2];
    elements.locate(thread_number(), at);
    const i64 row = thread_number() - at[1];
    const i64 own = at[1] & -run_length;
    const i64 other = own ^ run_length;
    const SortEntry entry = runs[thread_number()];
    i64 low = other;
    i64 high = Min::combine(other + run_length, elements.axes[1].size);
    while (low < high) {
      const i64 middle = (low + high) / 2;
      const i64 key = runs[row + middle].key;
      if (key < entry.key || (key == entry.key && other < own)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    merged[row + (own & other) + (at[1] - own) + (low - other)] = entry;
  }
};
