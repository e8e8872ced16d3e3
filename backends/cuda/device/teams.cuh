// A team is the 2^bits threads of one block that share an item, such as a row. Every thread of the block must
// reach each `reduce`, even if its team has no item. The order of combining is fixed, and so is the result.

template <class T>
__device__ T exchange(T value, int distance) {
  return __shfl_xor_sync(~0U, value, distance);
}

/// Members are neighbours, so that they read along a row together.
struct RowTeam {
  int size;
  int rank;
  i64 item;

  __device__ explicit RowTeam(i64 bits)
      : size(1 << bits), rank(threadIdx.x & (size - 1)), item(thread_number() >> bits) {}

  /// Every member gets the result.
  template <class Op, class T>
  __device__ T reduce(T value) const {
#pragma unroll 1
    for (int distance = 1; distance < size && distance < kWarpThreads; distance *= 2)
      value = Op::combine(value, exchange(value, distance));
    if (size <= kWarpThreads) return value;

    __shared__ T of_warps[kBlockThreads / kWarpThreads];
    __syncthreads();
    if (threadIdx.x % kWarpThreads == 0) of_warps[threadIdx.x / kWarpThreads] = value;
    __syncthreads();
    const T* ours = of_warps + (threadIdx.x - rank) / kWarpThreads;
    value = ours[0];
#pragma unroll 1
    for (int warp = 1; warp < size / kWarpThreads; ++warp) value = Op::combine(value, ours[warp]);
    return value;
  }
};

/// Teams are neighbours, so that they read across their columns together.
struct ColumnTeam {
  int size;
  int teams;  // in the block
  int rank;
  i64 item;

  __device__ explicit ColumnTeam(i64 bits)
      : size(1 << bits),
        teams(kBlockThreads >> bits),
        rank((threadIdx.x << bits) / kBlockThreads),
        item(static_cast<i64>(blockIdx.x) * teams + (threadIdx.x & (teams - 1))) {}

  /// Only the member of rank 0 gets the result.
  template <class Op, class T, int Width>
  __device__ Pack<T, Width> reduce(Pack<T, Width> values) const {
    __shared__ Pack<T, Width> of_threads[kBlockThreads];
#pragma unroll 1
    for (int half = size / 2; half > 0; half /= 2) {
      // Each round writes places that no earlier round is still reading, so one barrier is enough.
      if (rank >= half && rank < 2 * half) of_threads[threadIdx.x] = values;
      __syncthreads();
      if (rank < half) {
        const Pack<T, Width> other = of_threads[threadIdx.x + half * teams];
        WEFT_FOR_EACH(i, Width) values[i] = Op::combine(values[i], other[i]);
      }
    }
    if (size > 1) __syncthreads();  // before the next call writes
    return values;
  }
};

/// A team's share of row `item` of a dense [rows, width] array.
template <int Width>
struct Row : RowTeam {
  bool exists;
  i64 start;
  i64 width;

  struct Shape {
    i64 rows;
    i64 width;
    i64 team_bits;
  };

  __device__ explicit Row(const Shape& shape)
      : RowTeam(shape.team_bits),
        exists(item < shape.rows),
        start(item * shape.width),
        width(exists ? shape.width : 0) {}

  /// Whether this thread is the one to write what the row has one of.
  __device__ bool leads() const { return exists && rank == 0; }

  /// Calls `visit` with the first column of each of this thread's packs.
  template <class Visit>
  __device__ void for_each_pack(Visit visit) const {
#pragma unroll 2
    for (i64 column = rank * Width; column < width; column += size * Width) visit(column);
  }

  /// Combines the packs that `terms` gives for each such column.
  template <class Op, class T, class Terms>
  __device__ T fold(Terms terms) const {
    T total = Op::template identity<T>();
    for_each_pack([&](i64 column) {
      const Pack<T, Width> pack = terms(column);
      WEFT_FOR_EACH(i, Width) total = Op::combine(total, pack[i]);
    });
    return reduce<Op>(total);
  }
};

/// `f` of each element, or of each two at one position.
template <class T, int Width, class F>
__device__ Pack<T, Width> map(Pack<T, Width> a, F f) {
  WEFT_FOR_EACH(i, Width) a[i] = f(a[i]);
  return a;
}

template <class T, int Width, class F>
__device__ Pack<T, Width> map(Pack<T, Width> a, const Pack<T, Width>& b, F f) {
  WEFT_FOR_EACH(i, Width) a[i] = f(a[i], b[i]);
  return a;
}
