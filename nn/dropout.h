#pragma once

#include <weft/graph/module/mode.h>
#include <weft/graph/module/rngs.h>

namespace weft::nn {

/// In `Mode::train`, zeroes each element with probability `rate` and divides the others by 1 - rate
/// (Srivastava et al., 2014). In `Mode::eval` it changes nothing.
///
/// It keeps a random stream of its own, so each call draws a new mask, inside `jit` too. The ranks of a
/// job draw different masks, even from equal streams.
class Dropout {
 public:
  Dropout(double rate, const Rngs& rngs);

  Tensor operator()(const Tensor& x) const;

  /// From 0 to 1. It may be changed between calls.
  double rate;

  WEFT_MODULE(Dropout, rate, rngs, mode)

 private:
  Rngs rngs;
  ModeFlag mode;
};

}  // namespace weft::nn
