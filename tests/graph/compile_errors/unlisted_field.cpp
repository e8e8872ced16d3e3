#include <weft/graph/module/module.h>
#include <weft/graph/module/variable.h>

struct Model {
  weft::Param weight;
  std::tuple<> forgotten;
  WEFT_MODULE(Model, weight)
};
