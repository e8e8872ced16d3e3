#include <weft/graph/module/reflect.h>

struct Layer {
  virtual ~Layer() = default;
};

struct Model {
  std::unique_ptr<Layer> layer;
};

void use(const Model& model) { weft::detail::tree_ref(model); }
