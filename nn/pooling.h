#pragma once

#include <weft/core/ops/pooling.h>
#include <weft/graph/module/module.h>

// The pooling functions as modules, for a `Sequential`. Each takes 1 to 3 spatial axes.
namespace weft::nn {

class MaxPool {
 public:
  MaxPool(const PerAxis& window, const MaxPoolOptions& options = {}) : window(window), options(options) {}

  Tensor operator()(const Tensor& x) const { return max_pool(x, *window, *options); }

  WEFT_MODULE(MaxPool, window, options)

 private:
  Static<PerAxis> window;
  Static<MaxPoolOptions> options;
};

class AveragePool {
 public:
  AveragePool(const PerAxis& window, const AveragePoolOptions& options = {})
      : window(window), options(options) {}

  Tensor operator()(const Tensor& x) const { return average_pool(x, *window, *options); }

  WEFT_MODULE(AveragePool, window, options)

 private:
  Static<PerAxis> window;
  Static<AveragePoolOptions> options;
};

struct GlobalMaxPool {
  Tensor operator()(const Tensor& x) const { return global_max_pool(x); }
};

struct GlobalAveragePool {
  Tensor operator()(const Tensor& x) const { return global_average_pool(x); }
};

}  // namespace weft::nn
