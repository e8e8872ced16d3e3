#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>

namespace weft::optim {
namespace {

bool is_zero(const Hyper& hyper) { return hyper.number() == 0.0; }

Transformation momentum_if_any(const MomentumOptions& options) {
  return is_zero(options.decay) ? Transformation() : momentum(options);
}

}  // namespace

Transformation sgd(const SgdOptions& options) {
  if (options.nesterov && is_zero(options.momentum))
    fail("sgd: nesterov is set but momentum is 0; give one, such as 0.9");
  // The decay is a link even at 0, so that it can be set later, and changing it compiles nothing.
  return chain(add_decayed_weights({options.weight_decay}),
               momentum_if_any({options.momentum, options.nesterov}),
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

Transformation adagrad(const AdagradOptions& options) {
  return chain(add_decayed_weights({options.weight_decay}),
               scale_by_adagrad({options.initial_sum, options.eps}),
               scale_by_learning_rate(options.learning_rate));
}

Transformation rmsprop(const RmspropOptions& options) {
  return chain(add_decayed_weights({options.weight_decay}),
               scale_by_rmsprop({options.decay, options.eps, options.centered}),
               momentum_if_any({options.momentum}), scale_by_learning_rate(options.learning_rate));
}

Transformation adafactor(const AdafactorOptions& options) {
  return chain(scale_by_adafactor({options.decay_exponent, options.eps, options.min_factored_size}),
               clip_by_rms(options.max_rms), options.relative ? scale_by_param_rms() : Transformation(),
               add_decayed_weights({options.weight_decay, options.decay_vectors}),
               scale_by_learning_rate(options.learning_rate));
}

Transformation lion(const LionOptions& options) {
  return chain(scale_by_lion({options.b1, options.b2}),
               add_decayed_weights({options.weight_decay, options.decay_vectors}),
               scale_by_learning_rate(options.learning_rate));
}

Transformation lamb(const LambOptions& options) {
  return chain(scale_by_adam({options.b1, options.b2, options.eps}),
               add_decayed_weights({options.weight_decay, options.decay_vectors}), scale_by_trust_ratio(),
               scale_by_learning_rate(options.learning_rate));
}

}  // namespace weft::optim
