#include <weft/graph/module/reflect.h>

struct Model {
  std::function<weft::Tensor(const weft::Tensor&)> layer;
};

void use(const Model& model) { weft::detail::tree_ref(model); }
