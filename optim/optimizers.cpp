#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>

namespace weft::optim {

Transformation sgd(const SgdOptions& options) {
  if (options.nesterov && options.momentum == 0)
    fail("sgd: nesterov is set but momentum is 0; give one, such as 0.9");
  // The decay is a link even at 0, so that changing it neither renames the slots nor compiles anything.
  return chain(add_decayed_weights({options.weight_decay}),
               options.momentum != 0 ? momentum({options.momentum, options.nesterov}) : Transformation(),
               scale_by_learning_rate(options.learning_rate));
}

Transformation adam(const AdamOptions& options) {
  return chain(scale_by_adam({options.b1, options.b2, options.eps}),
               scale_by_learning_rate(options.learning_rate));
}

Transformation adamw(const AdamwOptions& options) {
  return chain(scale_by_adam({options.b1, options.b2, options.eps}),
               add_decayed_weights({options.weight_decay, options.decay_vectors}),
               scale_by_learning_rate(options.learning_rate));
}

}  // namespace weft::optim
