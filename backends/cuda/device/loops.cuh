// The three ways to run a fused loop. Its generated `Body` handles one pack of `kWidth` positions, given the
// first one's coordinates: `kKept` of them, and then `kReduced`. It gives `kTotals` packs of terms to reduce.

template <class Body>
struct Map {
  Space<Body::kKept> packs;
  Body body;

  __device__ void run() const {
    using Index = typename Body::Index;
    if (thread_number() >= packs.count) return;
    Index at[Body::kKept];
    packs.locate(static_cast<Index>(thread_number()), at);
    at[Body::kKept - 1] *= Body::kWidth;
    body(at, nullptr);
  }
};

/// Each row of the grid reduces a part of the terms, and writes a row of the results: [grid rows, kept...].
template <class Body, class Op>
struct Reduce {
  using Index = typename Body::Index;
  using Total = typename Body::Total;
  using Totals = Pack<Total, Body::kWidth>;

  Space<Body::kKept> kept;
  Space<Body::kReduced> reduced;
  i64 team_bits;
  Total* results[Body::kTotals];
  Body body;

  /// This thread's share. Packs lie along axis `PackedAxis`.
  template <int PackedAxis, class Team>
  __device__ void accumulate(const Team& team, Totals* totals) const {
    WEFT_FOR_EACH(t, Body::kTotals) totals[t] = repeat<Body::kWidth>(Op::template identity<Total>());
    if (team.item >= kept.count) return;
    Index at[Body::kKept + Body::kReduced];
    kept.locate(static_cast<Index>(team.item), at);
    if (PackedAxis < Body::kKept) at[PackedAxis] *= Body::kWidth;
    const auto count = static_cast<Index>(reduced.count);
    const Index stride = gridDim.y * team.size;
#pragma unroll Body::kUnroll
    for (Index next = blockIdx.y * team.size + team.rank; next < count; next += stride) {
      reduced.locate(next, at + Body::kKept);
      if (PackedAxis >= Body::kKept) at[PackedAxis] *= Body::kWidth;
      Totals terms[Body::kTotals];
      body(at, terms);
      WEFT_FOR_EACH(t, Body::kTotals) {
        WEFT_FOR_EACH(i, Body::kWidth) totals[t][i] = Op::combine(totals[t][i], terms[t][i]);
      }
    }
  }
};

/// For terms that are neighbours in memory.
template <class Body, class Op>
struct ReduceRows {
  Reduce<Body, Op> loop;

  __device__ void run() const {
    const RowTeam team(loop.team_bits);
    typename Reduce<Body, Op>::Totals totals[Body::kTotals];
    loop.template accumulate<Body::kKept + Body::kReduced - 1>(team, totals);
    WEFT_FOR_EACH(t, Body::kTotals) {
      auto total = totals[t][0];
      WEFT_FOR_EACH(i, Body::kWidth - 1) total = Op::combine(total, totals[t][i + 1]);
      total = team.reduce<Op>(total);
      if (team.rank == 0 && team.item < loop.kept.count)
        loop.results[t][blockIdx.y * loop.kept.count + team.item] = total;
    }
  }
};

/// For results whose terms are neighbours in memory.
template <class Body, class Op>
struct ReduceColumns {
  Reduce<Body, Op> loop;

  __device__ void run() const {
    const ColumnTeam team(loop.team_bits);
    typename Reduce<Body, Op>::Totals totals[Body::kTotals];
    loop.template accumulate<Body::kKept - 1>(team, totals);
    WEFT_FOR_EACH(t, Body::kTotals) {
      const auto pack = team.reduce<Op>(totals[t]);
      if (team.rank == 0 && team.item < loop.kept.count)
        store(loop.results[t] + (blockIdx.y * loop.kept.count + team.item) * Body::kWidth, pack, 1);
    }
  }
};
