// Products on tensor cores, between a strip of 16 rows that a warp keeps in registers and tiles of 32 rows
// that the block passes through shared memory. Tensor cores read only the 10 bits of TF32. If `Exact`, each
// operand is split into two such terms, and three products recover the accuracy of f32 (Ootomo and Yokota,
// 2022).

#ifdef __CUDACC_RTC__
/// sums [16, 8] += a [16, 8] b [8, 8], by a whole warp. Lane 4g + t holds a at (g, t), (g + 8, t), (g, t + 4)
/// and (g + 8, t + 4); b at (t, g) and (t + 4, g); and the sums at columns 2t and 2t + 1 of rows g and g + 8.
__device__ inline void multiply_fragments(f32* sums, const f32* a, const f32* b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(bits_of(a[0])), "r"(bits_of(a[1])), "r"(bits_of(a[2])), "r"(bits_of(a[3])), "r"(bits_of(b[0])),
        "r"(bits_of(b[1])));
}
#endif

constexpr int kStripRows = 16;
constexpr int kTileRows = 32;
constexpr int kBlockRows = kStripRows * kBlockThreads / kWarpThreads;

using Quad = Pack<f32, 4>;

/// The g and the t of this thread's lane.
__device__ inline int lane_row() { return threadIdx.x % kWarpThreads / 4; }
__device__ inline int lane_column() { return threadIdx.x % 4; }

/// Over the four lanes that share a strip's row.
template <class Op>
__device__ f32 along_row(f32 value) {
  value = Op::combine(value, exchange(value, 1));
  return Op::combine(value, exchange(value, 2));
}

/// May lose a NaN.
__device__ inline f32 nearest_tf32(f32 x) { return bit_cast<f32>((bits_of(x) + 0x1000) & 0xFFFFE000); }

/// What a product's operand goes through first. Left to themselves, tensor cores would round towards zero.
template <bool Exact>
__device__ Quad as_operand(Quad values) {
  return Exact ? values : map(values, [](f32 x) { return x == x ? nearest_tf32(x) : x; });
}

/// A lane's part of one factor of a product.
template <bool Exact, int Count>
struct Factor {
  f32 high[Count];
  f32 low[Count];  // only if `Exact`

  template <class... Values>
  __device__ explicit Factor(Values... values)
      : high{(Exact ? nearest_tf32(values) : values)...}, low{(values - nearest_tf32(values))...} {}
};

template <bool Exact>
__device__ void accumulate(Quad& sums, const Factor<Exact, 4>& a, const Factor<Exact, 2>& b) {
  if constexpr (Exact) {
    multiply_fragments(sums.values, a.low, b.high);
    multiply_fragments(sums.values, a.high, b.low);
  }
  multiply_fragments(sums.values, a.high, b.high);
}

/// Rows of whole, aligned quads, with zeros all around.
template <class T>
struct Matrix {
  T* data;
  i64 stride;
  int rows;
  int columns;

  __device__ bool has(int row, int column) const { return row < rows && column < columns; }
  __device__ Quad read(int row, int column) const {
    return has(row, column) ? load_wide<4>(data + row * stride + column) : Quad{};
  }
};

/// Four more columns put the quads that neighbouring lanes read in different banks.
template <int Depth>
struct Tile {
  Quad quads[kTileRows][Depth / 4 + 1];

  /// They can hold something about the row.
  __device__ const Quad& note(int row) const { return quads[row][Depth / 4]; }
};

/// A strip of products with the rows of a tile. This lane has a fragment of sums for each 8 of those rows.
struct Products {
  Quad fragments[kTileRows / 8];

  /// The tile's row that element `i` of fragment `n` belongs to.
  __device__ static int column_of(int n, int i) { return 8 * n + 2 * lane_column() + i % 2; }

  /// Calls `visit` with each of this lane's values, 0 or 1 for the strip's row g or g + 8, and the tile's
  /// row.
  template <class Visit>
  __device__ void for_each(Visit visit) {
    WEFT_FOR_EACH(n, kTileRows / 8) { WEFT_FOR_EACH(i, 4) visit(fragments[n][i], i / 2, column_of(n, i)); }
  }
};

/// Of rows g and g + 8, this lane has columns 8t to 8t + 7 of every 32. A sum does not mind the order of its
/// terms, so the products number the columns to suit: no value ever has to change lanes.
template <int Depth, bool Exact>
struct Strip {
  using Left = Factor<Exact, 4>;
  using Right = Factor<Exact, 2>;

  static constexpr int kQuads = Depth / 16;

  Quad quads[2][kQuads];

  __device__ static int column_of(int quad) { return 32 * (quad / 2) + 8 * lane_column() + 4 * (quad % 2); }

  template <class T>
  __device__ static Strip read(const Matrix<T>& from, int first_row) {
    Strip strip;
    WEFT_FOR_EACH(half, 2) {
      WEFT_FOR_EACH(q, kQuads)
      strip.quads[half][q] = as_operand<Exact>(from.read(first_row + 8 * half + lane_row(), column_of(q)));
    }
    return strip;
  }

  template <class T>
  __device__ void write(const Matrix<T>& to, int first_row) const {
    WEFT_FOR_EACH(half, 2) {
      const int row = first_row + 8 * half + lane_row();
      WEFT_FOR_EACH(q, kQuads) {
        if (to.has(row, column_of(q))) store_narrow(to.data + row * to.stride + column_of(q), quads[half][q]);
      }
    }
  }

  __device__ void scale(int half, f32 factor) {
    WEFT_FOR_EACH(q, kQuads) quads[half][q] = map(quads[half][q], [&](f32 x) { return x * factor; });
  }

  /// This strip times the tile's transpose.
  __device__ Products dot(const Tile<Depth>& tile) const {
    Products products{};
    WEFT_FOR_EACH(q, kQuads) {
      const Left first(quads[0][q][0], quads[1][q][0], quads[0][q][1], quads[1][q][1]);
      const Left second(quads[0][q][2], quads[1][q][2], quads[0][q][3], quads[1][q][3]);
      WEFT_FOR_EACH(n, kTileRows / 8) {
        const Quad b = tile.quads[8 * n + lane_row()][column_of(q) / 4];
        accumulate(products.fragments[n], first, Right(b[0], b[1]));
        accumulate(products.fragments[n], second, Right(b[2], b[3]));
      }
    }
    return products;
  }

  /// Adds `weights` times the tile.
  __device__ void add_weighted(const Products& weights, const Tile<Depth>& tile) {
    WEFT_FOR_EACH(group, Depth / 32) {
      // Element e of fragment i.
      const auto own = [&](int i, int e) -> f32& { return quads[e / 2][2 * group + e % 2][i]; };
      // Tensor cores round their sums towards zero, which would add up over many tiles.
      Quad sums[4];
      WEFT_FOR_EACH(i, 16) sums[i / 4][i % 4] = Exact ? 0 : own(i / 4, i % 4);
      WEFT_FOR_EACH(k, kTileRows / 8) {
        const Quad w = as_operand<Exact>(weights.fragments[k]);
        const Left left(w[0], w[2], w[1], w[3]);
        const Quad even = tile.quads[8 * k + 2 * lane_column()][8 * group + lane_row()];
        const Quad odd = tile.quads[8 * k + 2 * lane_column() + 1][8 * group + lane_row()];
        WEFT_FOR_EACH(i, 4) accumulate(sums[i], left, Right(even[i], odd[i]));
      }
      WEFT_FOR_EACH(i, 16)
      own(i / 4, i % 4) = Exact ? own(i / 4, i % 4) + sums[i / 4][i % 4] : sums[i / 4][i % 4];
    }
  }
};

/// The whole block calls `visit` with the first row and the tiles of `a` and `b`, for rows `begin` to `end`.
/// The tiles of `a` have the rows of `notes`, if it has any. The next tiles are on their way meanwhile.
template <int Depth, bool Exact, class T, class Visit>
__device__ void for_each_tile(const Matrix<T>& a, const Matrix<T>& b, const Matrix<const f32>& notes,
                              int begin, int end, Visit visit) {
  constexpr int kRowsAtOnce = kBlockThreads / (Depth / 4);
  constexpr int kTurns = kTileRows / kRowsAtOnce;
  const int row = threadIdx.x / (Depth / 4);
  const int quad = threadIdx.x % (Depth / 4);
  const bool carries_note = notes.rows > 0 && threadIdx.x < kTileRows;

  Quad fetched[2][kTurns];
  Quad note{};
  const auto fetch = [&](int first) {
    WEFT_FOR_EACH(turn, kTurns) {
      fetched[0][turn] = a.read(first + turn * kRowsAtOnce + row, 4 * quad);
      fetched[1][turn] = b.read(first + turn * kRowsAtOnce + row, 4 * quad);
    }
    if (carries_note) note = notes.read(first + threadIdx.x, 0);
  };

  // With two stages, one barrier to a turn is enough.
  __shared__ Tile<Depth> stages[2][2];
  fetch(begin);
#pragma unroll 1
  for (int first = begin; first < end; first += kTileRows) {
    Tile<Depth>* tiles = stages[first / kTileRows % 2];
    WEFT_FOR_EACH(which, 2) {
      WEFT_FOR_EACH(turn, kTurns)
      store(tiles[which].quads[turn * kRowsAtOnce + row][quad].values,
            as_operand<Exact>(fetched[which][turn]));
    }
    if (carries_note) tiles[0].quads[threadIdx.x][Depth / 4] = note;
    __syncthreads();
    if (first + kTileRows < end) fetch(first + kTileRows);
    visit(first, tiles[0], tiles[1]);
  }
  __syncthreads();
}
