// The kernel IR's ops that are not one C++ operator or library function.

__device__ inline u32 bits_of(f32 x) { return bit_cast<u32>(x); }
__device__ inline u32 bits_of(i32 x) { return x; }
__device__ inline u32 bits_of(u32 x) { return x; }
__device__ inline u64 bits_of(f64 x) { return bit_cast<u64>(x); }
__device__ inline u64 bits_of(i64 x) { return x; }

template <class T>
constexpr bool kIsFloat = static_cast<T>(0.5) != 0;
template <class T>
constexpr bool kIsSigned = static_cast<T>(-1) < 0;

template <class T>
__device__ T shift_left(T x, T count) {
  return bits_of(count) < 8 * sizeof(T) ? static_cast<T>(bits_of(x) << count) : 0;
}

template <class T>
__device__ T shift_right(T x, T count) {
  return bits_of(count) < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// As NumPy's divmod.
template <class T>
__device__ Division<T> divide_down(T a, T b) {
  if constexpr (kIsFloat<T>) {
    // The remainder of two f32 is exact in f64 too.
    const auto rest = static_cast<T>(fmod(static_cast<f64>(a), static_cast<f64>(b)));
    if (b == 0) return {a / b, rest};
    const bool overshoots = rest != 0 && (rest < 0) != (b < 0);
    const T whole = static_cast<T>(round(static_cast<f64>((a - rest) / b))) - (overshoots ? 1 : 0);
    const auto zero_like = [](T sign) { return static_cast<T>(copysign(0.0, static_cast<f64>(sign))); };
    return {whole == 0 ? zero_like(a / b) : whole, overshoots ? rest + b : (rest == 0 ? zero_like(b) : rest)};
  } else {
    if (b == 0) return {0, 0};
    if constexpr (kIsSigned<T>) {
      if (b == -1) return {static_cast<T>(0 - bits_of(a)), 0};
      if (a % b != 0 && (a < 0) != (b < 0)) return {a / b - 1, a % b + b};
    }
    return {a / b, a % b};
  }
}

// Reductions. Integers wrap, and Max and Min keep any NaN.

struct Sum {
  template <class T>
  __device__ static T identity() {
    return 0;
  }
  template <class T>
  __device__ static T combine(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return a + b;
    } else {
      return static_cast<T>(bits_of(a) + bits_of(b));
    }
  }
};

struct Product {
  template <class T>
  __device__ static T identity() {
    return 1;
  }
  template <class T>
  __device__ static T combine(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return a * b;
    } else {
      return static_cast<T>(bits_of(a) * bits_of(b));
    }
  }
};

struct Min {
  template <class T>
  __device__ static T identity() {
    if constexpr (kIsFloat<T>) {
      return infinity<T>();
    } else {
      return static_cast<T>(~bits_of(T{0}) >> (kIsSigned<T> ? 1 : 0));
    }
  }
  template <class T>
  __device__ static T combine(T a, T b) {
    return b < a || b != b ? b : a;
  }
};

struct Max {
  template <class T>
  __device__ static T identity() {
    if constexpr (kIsFloat<T>) {
      return -infinity<T>();
    } else {
      return ~Min::identity<T>();
    }
  }
  template <class T>
  __device__ static T combine(T a, T b) {
    return b > a || b != b ? b : a;
  }
};
