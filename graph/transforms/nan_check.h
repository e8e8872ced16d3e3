#pragma once

#include <weft/core/ir/observer.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace weft::detail {

/// While it lives, each op that this thread traces is followed by a check of its results, which names the op
/// and its place in the model if they hold a NaN.
class NanCheck final : private Observer {
 public:
  NanCheck() = default;

 private:
  struct Seen {
    Tensor tensor;  // held, so that its address is not used again
    std::string place;
  };

  void applied(const OpDef& op, TensorSpan inputs, TensorSpan outputs) override;
  void differentiating(const OpDef* op, const Tensor* output) override;

  std::unordered_map<const TensorImpl*, Seen> seen_;
  std::vector<std::string> gradient_places_;  // of the rules that are running, innermost last
  ScopedObserver scope_{this};
};

/// `body`, whose checks also say which element of a scan it is run on. Call it just after reading that
/// element's variables.
Subgraph locate_nan_checks(const Subgraph& body, size_t element);

}  // namespace weft::detail
