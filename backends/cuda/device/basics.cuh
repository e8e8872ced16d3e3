// Device code. NVRTC compiles these files, in the order that CMakeLists.txt gives, ahead of every batch of
// kernels. They include no header, as reading one would cost more than most kernels do.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;

struct bf16 {
  u16 bits;
};

struct f16 {
  u16 bits;
};

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;

template <class To, class From>
__device__ To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

#ifdef __CUDACC_RTC__
__device__ inline f32 half_to_float(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline u16 float_to_half(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

__device__ inline f32 widen(bf16 x) { return bit_cast<f32>(u32{x.bits} << 16); }
__device__ inline f32 widen(f16 x) { return half_to_float(x.bits); }
template <class T>
__device__ T widen(T x) {
  return x;
}

/// The type that arithmetic on T is done in.
template <class T>
using Wide = decltype(widen(T{}));

/// To nearest even.
template <class T>
__device__ T narrow(Wide<T> x) {
  return x;
}
template <>
__device__ inline bf16 narrow<bf16>(f32 x) {
  const u32 word = bit_cast<u32>(x);
  return {static_cast<u16>((x == x ? word + 0x7FFF + (word >> 16 & 1) : word | 0x00400000) >> 16)};
}
template <>
__device__ inline f16 narrow<f16>(f32 x) {
  return {float_to_half(x)};
}

template <class T>
__device__ T infinity() {
  return bit_cast<f32>(0x7F800000U);
}

__device__ inline f32 exp_of(f32 x) { return expf(x); }
__device__ inline f64 exp_of(f64 x) { return exp(x); }
__device__ inline f32 log_of(f32 x) { return logf(x); }
__device__ inline f64 log_of(f64 x) { return log(x); }
__device__ inline f32 sqrt_of(f32 x) { return sqrtf(x); }
__device__ inline f64 sqrt_of(f64 x) { return sqrt(x); }

/// Among all of the grid's threads along x.
__device__ inline i64 thread_number() { return static_cast<i64>(blockIdx.x) * kBlockThreads + threadIdx.x; }

/// Neighbouring elements, which one instruction moves up to 16 bytes of.
template <class T, int Width>
struct alignas(sizeof(T) * Width < 16 ? sizeof(T) * Width : 16) Pack {
  T values[Width];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }
};

#define WEFT_FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

template <int Width, class T>
__device__ Pack<T, Width> load(const T* from) {
  return *reinterpret_cast<const Pack<T, Width>*>(from);
}

template <int Width, class T>
__device__ void store(T* to, const Pack<T, Width>& pack) {
  *reinterpret_cast<Pack<T, Width>*>(to) = pack;
}

template <int Width, class T>
__device__ Pack<T, Width> repeat(T value) {
  Pack<T, Width> pack;
  WEFT_FOR_EACH(i, Width) pack[i] = value;
  return pack;
}

template <int Width, class T, class Index>
__device__ Pack<T, Width> load(const T* from, Index stride) {
  Pack<T, Width> pack;
  WEFT_FOR_EACH(i, Width) pack[i] = from[i * stride];
  return pack;
}

template <int Width, class T, class Index>
__device__ void store(T* to, const Pack<T, Width>& pack, Index stride) {
  WEFT_FOR_EACH(i, Width) to[i * stride] = pack[i];
}

template <int Width, class T>
__device__ Pack<Wide<T>, Width> load_wide(const T* from) {
  const Pack<T, Width> stored = load<Width>(from);
  Pack<Wide<T>, Width> pack;
  WEFT_FOR_EACH(i, Width) pack[i] = widen(stored[i]);
  return pack;
}

template <int Width, class T>
__device__ void store_narrow(T* to, const Pack<Wide<T>, Width>& pack) {
  Pack<T, Width> stored;
  WEFT_FOR_EACH(i, Width) stored[i] = narrow<T>(pack[i]);
  store(to, stored);
}

/// The positions of a row-major array, by number.
template <int Rank>
struct Space {
  /// Below 2^31, dividing by `size` is a multiplication and a shift (Granlund and Montgomery, 1994).
  struct Axis {
    i64 size;
    u32 multiplier;
    u32 shift;

    __device__ i32 quotient(i32 n) const { return (__umulhi(n, multiplier) + n) >> shift; }
    __device__ i64 quotient(i64 n) const {
      return (n | size) >> 31 == 0 ? quotient(static_cast<i32>(n)) : n / size;
    }
  };

  i64 count;
  Axis axes[Rank];

  template <class Index>
  __device__ void locate(Index number, Index* at) const {
    WEFT_FOR_EACH(i, Rank - 1) {
      const Axis& axis = axes[Rank - 1 - i];
      const Index rest = axis.quotient(number);
      at[Rank - 1 - i] = number - rest * static_cast<Index>(axis.size);
      number = rest;
    }
    at[0] = number;
  }
};

/// Where kernels leave the first bad value that they meet, for the host to throw.
struct Failure {
  u64 code;  // 0 until then
  i64 value;
  i64 bound;

  __device__ void report(u64 new_code, i64 new_value, i64 new_bound) {
    if (atomicCAS(&code, u64{0}, new_code) != 0) return;
    value = new_value;
    bound = new_bound;
  }
};
