// Gathers and scatters on x [outer, size, inner]. Indices are checked by a kernel of their own; the others
// pass over bad ones, so that they stay inside x until the host hears of the failure.

template <class Index>
struct CheckIndices {
  const Index* indices;
  i64 count;
  i64 lowest;
  i64 size;
  Failure* failure;
  u64 failure_code;

  __device__ void run() const {
    if (thread_number() >= count) return;
    const i64 index = indices[thread_number()];
    if (index < lowest || index >= size) failure->report(failure_code, index, size);
  }
};

template <class T>
struct CheckNan {
  const T* values;
  i64 count;
  Failure* failure;
  u64 failure_code;
  i64 message;

  __device__ void run() const {
    if (thread_number() >= count) return;
    const Wide<T> value = widen(values[thread_number()]);
    if (value != value) failure->report(failure_code, message, 0);
  }
};

template <class Index>
struct Lookup {
  Space<3> places;  // [outer, count, inner]
  const Index* indices;
  i64 strides[3];  // of the indices, once broadcast to the places
  i64 size;

  __device__ i64 count() const { return places.axes[1].size; }
  __device__ i64 place(const i64* at, i64 j) const {
    return (at[0] * count() + j) * places.axes[2].size + at[2];
  }
  __device__ i64 slot(const i64* at, i64 j) const {
    return at[0] * strides[0] + j * strides[1] + at[2] * strides[2];
  }

  /// The offset in x that place [at[0], j, at[2]] names, or -1 for a bad index.
  __device__ i64 target(const i64* at, i64 j) const {
    const i64 given = indices[slot(at, j)];
    const i64 index = given < 0 ? given + size : given;
    return index < 0 || index >= size ? -1 : (at[0] * size + index) * places.axes[2].size + at[2];
  }

  /// False for a thread that has no place.
  __device__ bool locate(i64* at) const {
    places.locate(thread_number(), at);
    return thread_number() < places.count;
  }
};

/// `Unit` is the bytes of one or several neighbouring elements.
template <class Unit, class Index>
struct Gather {
  Lookup<Index> lookup;
  const Unit* x;
  Unit* out;

  __device__ void run() const {
    i64 at[3];
    if (!lookup.locate(at)) return;
    const i64 source = lookup.target(at, at[1]);
    out[thread_number()] = source >= 0 ? x[source] : Unit{};
  }
};

/// In no particular order.
template <class T, class Index>
struct ScatterAdd {
  Lookup<Index> lookup;
  const T* updates;
  T* x;

  __device__ void run() const {
    i64 at[3];
    if (!lookup.locate(at)) return;
    if (const i64 target = lookup.target(at, at[1]); target >= 0)
      atomicAdd(x + target, updates[thread_number()]);
  }
};

struct Replace {
  template <class T>
  __device__ static T combine(T /*old*/, T update) {
    return update;
  }
};

/// `order` lists each run of indices sorted, with equal ones in their original order. The thread at the first
/// of several equal ones applies all their updates. It is null if there is only one index to a run.
template <class T, class Index, class Merge>
struct ScatterInOrder {
  Lookup<Index> lookup;
  const T* updates;
  T* x;
  const i64* order;  // laid out as the indices are

  __device__ void run() const {
    i64 at[3];
    if (!lookup.locate(at)) return;
    const auto original = [&](i64 rank) { return order != nullptr ? order[lookup.slot(at, rank)] : rank; };
    const i64 target = lookup.target(at, original(at[1]));
    if (target < 0 || (at[1] > 0 && lookup.target(at, original(at[1] - 1)) == target)) return;
    T value = x[target];
    for (i64 rank = at[1]; rank < lookup.count() && lookup.target(at, original(rank)) == target; ++rank)
      value = Merge::combine(value, updates[lookup.place(at, original(rank))]);
    x[target] = value;
  }
};

/// The address of each of `count` matrices, for libraries that take a batch as a list.
struct ListMatrices {
  u64* addresses;
  u64 first;
  i64 bytes_apart;
  i64 count;

  __device__ void run() const {
    if (thread_number() < count) addresses[thread_number()] = first + thread_number() * bytes_apart;
  }
};
