#include <weft/graph/module/reflect.h>

struct Base {
  weft::Param weight;
  WEFT_MODULE(Base, weight)
};

struct Model : Base {
  weft::Param bias;
};

void use(const Model& model) { weft::detail::tree_ref(model); }
