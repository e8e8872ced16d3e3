#pragma once

#include <weft/graph/module/module.h>
#include <weft/graph/module/variable.h>

#include <array>
#include <cstdint>

namespace weft {

/// A stream of random keys. Its position is a variable, so it advances inside `jit` too.
class Rngs {
 public:
  /// Equal seeds give equal streams. Its variables lie on the default device.
  explicit Rngs(uint64_t seed);
  /// The stream that starts from a key of `weft::random`.
  explicit Rngs(const Tensor& first_key);

  /// The next key. C++ does not say in which order `f(rngs(), rngs())` draws: use `keys<2>()` there.
  Tensor operator()() const;

  /// The next few keys: `auto [a, b] = rngs.keys<2>()`.
  template <size_t Count>
  std::array<Tensor, Count> keys() const {
    std::array<Tensor, Count> drawn;
    for (Tensor& next : drawn) next = (*this)();
    return drawn;
  }

  /// An independent stream, for a layer to keep.
  Rngs fork() const { return Rngs((*this)()); }

  WEFT_MODULE(Rngs, key, count)

 private:
  RngState key;    // u32[2]
  RngState count;  // u32[]: how many keys have been drawn
};

}  // namespace weft
