#include <weft/graph/module/split.h>

struct Model {
  const weft::Tensor& table;
};

Model copy(const Model& model) { return weft::clone(model); }
