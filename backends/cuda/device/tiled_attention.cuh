// Attention whose scores never leave registers (Dao, FlashAttention-2, 2023). The queries' gradient has a
// kernel of its own, which computes the scores once more, so that no two blocks add to one element.

/// [batch, positions, heads, width]
template <class T>
struct Heads {
  T* data;
  i64 strides[3];
  i64 positions;
  i64 count;
  i64 width;

  __device__ Matrix<T> operator()(i64 batch, i64 head) const {
    return {data + batch * strides[0] + head * strides[2], strides[1], static_cast<int>(positions),
            static_cast<int>(width)};
  }
};

/// The rows of one head that this block and this warp take. Under a causal mask, the blocks with most to do
/// start first: those of the last queries, or of the first keys.
struct Share {
  i64 batch;
  i64 head;
  int block_row;
  int row;

  template <class T>
  __device__ Share(i64 batch_size, const Heads<T>& heads, bool from_the_end) {
    const auto all_heads = static_cast<u32>(batch_size * heads.count);
    const u32 block = from_the_end ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    batch = block % all_heads / static_cast<u32>(heads.count);
    head = block % static_cast<u32>(heads.count);
    block_row = block / all_heads * kBlockRows;
    row = block_row + threadIdx.x / kWarpThreads * kStripRows;
  }
};

__device__ inline f32 weight_of(f32 distance) { return exp2f(distance * 1.44269504F); }

/// What to measure scores from, so that hidden keys weigh 0 even if all are hidden.
__device__ inline f32 unless_hidden(f32 x) { return x == -infinity<f32>() ? 0 : x; }

template <class T, class Mask>
struct AttentionInputs {
  Heads<const T> q;
  Heads<const T> k;
  Heads<const T> v;
  const f32* scale;
  const Mask* mask;
  i64 mask_strides[4];
  i64 batch_size;
  i64 group;  // how many heads share a key head
  i64 lead;   // query i sees no key past i + lead

  __device__ int queries() const { return static_cast<int>(q.positions); }
  __device__ int keys() const { return static_cast<int>(k.positions); }
  /// How many of the first keys some of `count` queries see.
  __device__ int keys_seen(int first_query, int count) const {
    return first_query < queries() ? Min::combine<int>(first_query + count + lead, keys()) : 0;
  }
  /// The first query that sees the key.
  __device__ int first_to_see(int key) const {
    return key < keys() ? Max::combine<int>(key - lead, 0) : queries();
  }
  /// Where a query's largest score is saved. The logarithm of its total is `queries()` further on.
  __device__ i64 saved_at(const Share& share, int query) const {
    return 2 * (share.batch * q.count + share.head) * q.positions + query;
  }

  /// Scales and masks. The strip's rows are queries if `OfQueries`, and otherwise keys.
  template <bool OfQueries>
  __device__ Products scores(Products products, i64 batch, i64 head, int first_query, int first_key) const {
    const f32 factor = *scale;
    products.for_each([&](f32& score, int /*half*/, int /*column*/) { score *= factor; });
    const bool are_all_seen = first_query + (OfQueries ? kStripRows : kTileRows) <= queries() &&
                              first_key + (OfQueries ? kTileRows : kStripRows) <= keys_seen(first_query, 1);
    if (are_all_seen && !kHides<Mask>) return products;

    const Mask* of_head = mask + batch * mask_strides[0] + head * mask_strides[1];
    products.for_each([&](f32& score, int half, int column) {
      const int query = first_query + (OfQueries ? 8 * half + lane_row() : column);
      const int key = first_key + (OfQueries ? column : 8 * half + lane_row());
      score = key < keys_seen(query, 1)
                  ? masked(score, of_head + query * mask_strides[2] + key * mask_strides[3])
                  : -infinity<f32>();
    });
    return products;
  }
};

template <class T, int Depth, bool Exact, class Mask>
struct TiledAttention {
  AttentionInputs<T, Mask> in;
  Heads<T> out;
  f32* saved;

  __device__ void run() const {
    const Share own(in.batch_size, in.q, true);
    const auto queries = Strip<Depth, Exact>::read(in.q(own.batch, own.head), own.row);
    Strip<Depth, Exact> result{};
    f32 largest[2] = {-infinity<f32>(), -infinity<f32>()};
    f32 total[2] = {};  // this lane's part

    const auto add_keys = [&](int first, const Tile<Depth>& keys, const Tile<Depth>& values) {
      if (first >= in.keys_seen(own.row, kStripRows)) return;
      Products scores = in.template scores<true>(queries.dot(keys), own.batch, own.head, own.row, first);
      f32 origin[2] = {largest[0], largest[1]};
      scores.for_each(
          [&](f32 score, int half, int /*column*/) { origin[half] = fmaxf(origin[half], score); });
      WEFT_FOR_EACH(half, 2) {
        const f32 before = largest[half];
        largest[half] = along_row<Max>(origin[half]);
        origin[half] = unless_hidden(largest[half]);
        const f32 shrinkage = weight_of(before - origin[half]);
        total[half] *= shrinkage;
        result.scale(half, shrinkage);
      }
      scores.for_each([&](f32& score, int half, int /*column*/) {
        score = weight_of(score - origin[half]);
        total[half] += score;
      });
      result.add_weighted(scores, values);
    };
    const i64 key_head = own.head / in.group;
    for_each_tile<Depth, Exact>(in.k(own.batch, key_head), in.v(own.batch, key_head), {}, 0,
                                in.keys_seen(own.block_row, kBlockRows), add_keys);

    WEFT_FOR_EACH(half, 2) {
      const f32 sum = along_row<Sum>(total[half]);
      result.scale(half, sum == 0 ? 0 : 1 / sum);
      const int query = own.row + 8 * half + lane_row();
      if (query >= in.queries() || lane_column() != 0) continue;
      saved[in.saved_at(own, query)] = largest[half];
      saved[in.saved_at(own, query) + in.queries()] = logf(sum);
    }
    result.write(out(own.batch, own.head), own.row);
  }
};

/// A query's note is its largest score, the logarithm of its total, and the weighted mean of its weights'
/// cotangent. Turns a score into its weight, and the weight's cotangent into the score's.
__device__ inline void differentiate(f32& score, f32& cotangent, const Quad& note) {
  score = weight_of(score - note[0] - note[1]);
  cotangent = score * (cotangent - note[2]);
}

template <class T, int Depth, bool Exact, class Mask>
struct TiledQueryGradient {
  AttentionInputs<T, Mask> in;
  Heads<const T> cotangent;
  Heads<const T> out;
  const f32* saved;
  Heads<f32> notes;
  Heads<T> dq;

  __device__ Quad make_note(const Share& own, int query) const {
    f32 mean = 0;
    WEFT_FOR_EACH(q, Depth / 16) {
      const int column = Strip<Depth, Exact>::column_of(q);
      const Quad g = as_operand<Exact>(cotangent(own.batch, own.head).read(query, column));
      const Quad y = out(own.batch, own.head).read(query, column);
      WEFT_FOR_EACH(i, 4) mean = fmaf(g[i], y[i], mean);
    }
    mean = along_row<Sum>(mean);
    if (query >= in.queries()) return {};
    const f32* statistics = saved + in.saved_at(own, query);
    const Quad note{unless_hidden(statistics[0]), unless_hidden(statistics[in.queries()]), mean, 0};
    if (lane_column() == 0) store(notes(own.batch, own.head).data + query * notes.strides[1], note);
    return note;
  }

  __device__ void run() const {
    const Share own(in.batch_size, in.q, true);
    const Quad own_notes[2] = {make_note(own, own.row + lane_row()),
                               make_note(own, own.row + 8 + lane_row())};
    const auto queries = Strip<Depth, Exact>::read(in.q(own.batch, own.head), own.row);
    const auto cotangents = Strip<Depth, Exact>::read(cotangent(own.batch, own.head), own.row);
    Strip<Depth, Exact> result{};

    const auto add_keys = [&](int first, const Tile<Depth>& keys, const Tile<Depth>& values) {
      if (first >= in.keys_seen(own.row, kStripRows)) return;
      Products slopes = cotangents.dot(values);
      Products scores = in.template scores<true>(queries.dot(keys), own.batch, own.head, own.row, first);
      WEFT_FOR_EACH(n, kTileRows / 8) {
        WEFT_FOR_EACH(i, 4) differentiate(scores.fragments[n][i], slopes.fragments[n][i], own_notes[i / 2]);
      }
      result.add_weighted(slopes, keys);
    };
    const i64 key_head = own.head / in.group;
    for_each_tile<Depth, Exact>(in.k(own.batch, key_head), in.v(own.batch, key_head), {}, 0,
                                in.keys_seen(own.block_row, kBlockRows), add_keys);
    WEFT_FOR_EACH(half, 2) result.scale(half, *in.scale);
    result.write(dq(own.batch, own.head), own.row);
  }
};

template <class T, int Depth, bool Exact, class Mask>
struct TiledKeyValueGradient {
  AttentionInputs<T, Mask> in;
  Heads<const T> cotangent;
  Heads<const f32> notes;
  Heads<T> dk;
  Heads<T> dv;

  __device__ void run() const {
    const Share own(in.batch_size, in.k, false);
    const auto keys = Strip<Depth, Exact>::read(in.k(own.batch, own.head), own.row);
    const auto values = Strip<Depth, Exact>::read(in.v(own.batch, own.head), own.row);
    Strip<Depth, Exact> of_keys{};
    Strip<Depth, Exact> of_values{};

#pragma unroll 1
    for (i64 head = own.head * in.group; head < (own.head + 1) * in.group; ++head) {
      const auto add_queries = [&](int first, const Tile<Depth>& queries, const Tile<Depth>& cotangents) {
        if (own.row >= in.keys_seen(first, kTileRows)) return;
        Products slopes = values.dot(cotangents);
        Products scores = in.template scores<false>(keys.dot(queries), own.batch, head, first, own.row);
        WEFT_FOR_EACH(n, kTileRows / 8) {
          WEFT_FOR_EACH(i, 4) {
            differentiate(scores.fragments[n][i], slopes.fragments[n][i],
                          queries.note(Products::column_of(n, i)));
          }
        }
        of_values.add_weighted(scores, cotangents);
        of_keys.add_weighted(slopes, queries);
      };
      for_each_tile<Depth, Exact>(in.q(own.batch, head), cotangent(own.batch, head), notes(own.batch, head),
                                  in.first_to_see(own.block_row), in.queries(), add_queries);
    }
    WEFT_FOR_EACH(half, 2) of_keys.scale(half, *in.scale);
    of_keys.write(dk(own.batch, own.head), own.row);
    of_values.write(dv(own.batch, own.head), own.row);
  }
};
