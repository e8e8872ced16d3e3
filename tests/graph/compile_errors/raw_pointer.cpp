#include <weft/graph/module/reflect.h>

struct Model {
  weft::Param* weight;
};

void use(const Model& model) { weft::detail::tree_ref(model); }
