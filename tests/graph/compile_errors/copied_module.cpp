#include <weft/graph/module/variable.h>

struct Model {
  weft::Param weight;
};

Model copy(const Model& model) { return model; }
