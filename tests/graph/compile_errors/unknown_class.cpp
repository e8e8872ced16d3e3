#include <weft/graph/module/reflect.h>

class Opaque {
  weft::Param weight_;
};

struct Model {
  Opaque layer;
};

void use(const Model& model) { weft::detail::tree_ref(model); }
