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

class AvgPool {
 public:
  AvgPool(const PerAxis& window, const AvgPoolOptions& options = {}) : window(window), options(options) {}

  Tensor operator()(const Tensor& x) const { return avg_pool(x, *window, *options); }

  WEFT_MODULE(AvgPool, window, options)

 private:
  Static<PerAxis> window;
  Static<AvgPoolOptions> options;
};

struct GlobalMaxPool {
  Tensor operator()(const Tensor& x) const { return global_max_pool(x); }
};

struct GlobalAvgPool {
  Tensor operator()(const Tensor& x) const { return global_avg_pool(x); }
};

}  // namespace weft::nn
