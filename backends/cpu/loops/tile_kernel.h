#pragma once

#include <weft/graph/compiler/kernel.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace weft::detail::cpu {

/// A rectangle of a loop's positions. Each array has one entry per operand, inputs first. Strides are in
/// bytes; for an `index` input the address is the index itself, and strides count in it.
struct Tile {
  std::byte** addresses;  // of the first position; a kernel may change them
  const int64_t* row_strides;
  const int64_t* column_strides;
  int64_t rows;
  int64_t columns;
};

/// A `Kernel` in a form that this processor runs.
class TileKernel {
 public:
  virtual ~TileKernel() = default;
  /// The tile is not empty.
  virtual void run(const Tile& tile) const = 0;
};

/// How an operand moves along a row.
enum class Access : uint8_t { repeated, contiguous, strided };

/// Machine code where the generator covers the kernel, and the interpreter otherwise. Results are cached.
std::shared_ptr<const TileKernel> tile_kernel_for(const std::shared_ptr<const Kernel>& kernel,
                                                  std::span<const Access> accesses);

/// Runs any kernel, a block of positions per instruction.
std::unique_ptr<TileKernel> make_interpreter(const Kernel& kernel);

/// Null unless the processor has AVX2 or AVX-512, every register has 32 bits, nothing is strided, and the
/// kernel calls no library function and has no reduction other than an f32 sum.
std::unique_ptr<TileKernel> generate_x86(const Kernel& kernel, std::span<const Access> accesses);

}  // namespace weft::detail::cpu
