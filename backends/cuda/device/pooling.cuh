// Max pooling's gradient over `Rank` spatial axes. A thread takes one pack of channels at one position of x,
// and asks each window that covers it whether it is the first largest there: no two threads write one
// element.

template <class T, int Width, int Rank>
struct MaxPoolBackward {
  using A = Wide<T>;

  struct Axis {
    i64 window;
    i64 stride;
    i64 pad;
    i64 windows;
  };

  Space<Rank + 2> packs;  // [batch, size..., channels / Width]
  const T* cotangent;
  const T* x;
  T* dx;
  Axis axes[Rank];

  /// Calls `visit` with each position from `low` to `high` inclusive, in row-major order.
  template <int Depth = 0, class Visit>
  __device__ static void for_each_in(const i32* low, const i32* high, i32* at, Visit visit) {
    if constexpr (Depth == Rank) {
      visit();
    } else {
#pragma unroll 1
      for (at[Depth] = low[Depth]; at[Depth] <= high[Depth]; ++at[Depth])
        for_each_in<Depth + 1>(low, high, at, visit);
    }
  }

  __device__ void run() const {
    if (thread_number() >= packs.count) return;
    i64 at[Rank + 2];
    packs.locate(thread_number(), at);
    const auto offset_of = [&](const i32* position, bool of_window) {
      i64 offset = at[0];
      WEFT_FOR_EACH(i, Rank)
      offset = offset * (of_window ? axes[i].windows : packs.axes[i + 1].size) + position[i];
      return (offset * packs.axes[Rank + 1].size + at[Rank + 1]) * Width;
    };
    const i64 own_offset = thread_number() * Width;
    const Pack<A, Width> own = load_wide<Width>(x + own_offset);

    i32 first[Rank];
    i32 last[Rank];
    WEFT_FOR_EACH(i, Rank) {
      const auto padded = static_cast<i32>(at[i + 1] + axes[i].pad);
      const auto window = static_cast<i32>(axes[i].window);
      const auto stride = static_cast<i32>(axes[i].stride);
      first[i] = padded < window ? 0 : (padded - window) / stride + 1;
      last[i] = Min::combine<i32>(padded / stride, axes[i].windows - 1);
    }

    Pack<A, Width> total = repeat<Width>(A{0});
    i32 window[Rank];
    for_each_in(first, last, window, [&] {
      i32 low[Rank];
      i32 high[Rank];
      WEFT_FOR_EACH(i, Rank) {
        const i32 start = window[i] * axes[i].stride - axes[i].pad;
        low[i] = Max::combine(start, 0);
        high[i] = Min::combine<i32>(start + axes[i].window, packs.axes[i + 1].size) - 1;
      }
      Pack<A, Width> share = load_wide<Width>(cotangent + offset_of(window, true));
      i32 position[Rank];
      for_each_in(low, high, position, [&] {
        const i64 offset = offset_of(position, false);
        const Pack<A, Width> other = load_wide<Width>(x + offset);
        WEFT_FOR_EACH(i, Width) {
          if (offset < own_offset ? !beats(own[i], other[i]) : beats(other[i], own[i])) share[i] = 0;
        }
      });
      WEFT_FOR_EACH(i, Width) total[i] += share[i];
    });
    store_narrow(dx + own_offset, total);
  }

  __device__ static bool beats(A a, A b) { return a > b || (a != a && b == b); }
};
