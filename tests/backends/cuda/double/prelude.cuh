// What NVRTC has built in, for the host's compiler. It includes no header, which keeps each compilation
// short. The names that are only declared come from libm and from grid.cpp.

#define __device__
#define __forceinline__ inline
#define __global__
#define __launch_bounds__(...)
// Blocks run one after another. This is all that device code has in .bss.
#define __shared__ static
#define WEFT_UNCHECKED __attribute__((no_sanitize("thread")))

struct uint3 {
  unsigned x, y, z;
};

extern "C" {
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;

#define WEFT_UNARY(name)         \
  float name##f(float) noexcept; \
  double name(double) noexcept
#define WEFT_BINARY(name)               \
  float name##f(float, float) noexcept; \
  double name(double, double) noexcept
WEFT_UNARY(exp);
WEFT_UNARY(exp2);
WEFT_UNARY(expm1);
WEFT_UNARY(log);
WEFT_UNARY(log2);
WEFT_UNARY(log1p);
WEFT_UNARY(sin);
WEFT_UNARY(cos);
WEFT_UNARY(tanh);
WEFT_UNARY(erf);
WEFT_UNARY(sqrt);
WEFT_UNARY(fabs);
WEFT_UNARY(rint);
WEFT_UNARY(round);
WEFT_UNARY(floor);
WEFT_UNARY(ceil);
WEFT_BINARY(pow);
WEFT_BINARY(atan2);
WEFT_BINARY(fmod);
WEFT_BINARY(copysign);
WEFT_BINARY(fmax);
WEFT_BINARY(fmin);
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;

float half_to_float(unsigned short bits);
unsigned short float_to_half(float value);

void multiply_fragments(float* sums, const float* a, const float* b);

void __syncthreads();
unsigned long long weft_shuffle(unsigned mask, unsigned long long bits, unsigned source_lane);
void weft_note_atomic(const void* address, long bytes);

[[gnu::visibility("hidden")]] extern char __bss_start[], _end[];
[[gnu::visibility("default")]] extern char* const weft_shared_memory[] = {__bss_start, _end};
}

inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }

template <class T>
WEFT_UNCHECKED T __shfl_sync(unsigned mask, T value, int source_lane) {
  static_assert(sizeof(T) <= 8);
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = weft_shuffle(mask, bits, source_lane & 31);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, threadIdx.x ^ distance);
}

// No other thread runs until this one waits.

template <class T>
WEFT_UNCHECKED T atomicAdd(T* address, T value) {
  weft_note_atomic(address, sizeof(T));
  const T old = *address;
  *address = old + value;
  return old;
}

template <class T>
WEFT_UNCHECKED T atomicCAS(T* address, T expected, T value) {
  weft_note_atomic(address, sizeof(T));
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}
