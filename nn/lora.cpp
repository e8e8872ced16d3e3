#include <weft/core/autocast.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/matmul.h>
#include <weft/graph/module/for_each.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/nn/any.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>
#include <weft/nn/lora.h>

#include <cmath>
#include <unordered_map>
#include <unordered_set>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "Lora";

LoraParam make_matrix(const Linear& base, const Initializer& initializer, const Rngs& rngs,
                      const Shape& shape) {
  const Tensor weight = base.weight.value();
  const DeviceScope beside_weight(weight.device());
  return LoraParam(detail::make_param(kName, initializer, rngs(), shape, widen_half(weight.dtype())).value());
}

LoraParam make_down(const Linear& base, const Rngs& rngs, int64_t rank) {
  const double bound = 1 / std::sqrt(static_cast<double>(base.in_features()));
  return make_matrix(base, init::uniform(-bound, bound), rngs,
                     {detail::require_size(kName, "rank", rank), base.in_features()});
}

double scale_of(const LoraOptions& options) {
  if (!std::isfinite(options.alpha) || options.alpha <= 0) {
    fail(kName, ": alpha is ", options.alpha,
         ", but must be a finite number above 0, such as twice the rank");
  }
  return options.alpha / static_cast<double>(options.rank);
}

std::optional<Dropout> dropout_if_any(double rate, const Rngs& rngs) {
  if (detail::require_fraction(kName, "dropout", rate) == 0) return std::nullopt;
  return Dropout(rate, rngs);
}

}  // namespace

Lora::Lora(Linear&& layer, const Rngs& rngs, const LoraOptions& options)
    : down(make_down(layer, rngs, options.rank)),
      up(make_matrix(layer, init::zeros(), rngs, {layer.out_features(), options.rank})),
      scale(scale_of(options)),
      dropout(dropout_if_any(options.dropout, rngs)),
      base(std::move(layer)) {}

Tensor Lora::operator()(const Tensor& x) const {
  const Tensor y = base(x);
  const Tensor narrowing = down.value();
  const Tensor input = cast(dropout ? (*dropout)(x) : x, narrowing.dtype());
  // Scaled where it is narrowest.
  return cast(y + linear(linear(input, narrowing) * scale, up.value()), y.dtype());
}

Linear Lora::merged() const {
  const auto full_precision = autocast(DType::f32);
  const Tensor weight = base.weight.value();
  Linear layer = clone(base);
  layer.weight = Param(cast(weight + scale * matmul(up.value(), down.value()), weight.dtype()));
  if (base.bias) layer.bias = Param(base.bias->share());
  return layer;
}

}  // namespace weft::nn

namespace weft::detail {
namespace {

using Place = nn::Any<Tensor(const Tensor&)>;

/// For each `Layer` in `model` that can be swapped, the place that holds it.
template <class Layer>
std::unordered_map<const void*, Place*> places_of(TreeRef model) {
  std::unordered_map<const void*, Place*> places;
  for (const FoundModule& found : find_modules(model, typeid(Place))) {
    auto* place = static_cast<Place*>(found.object);
    if (const Layer* layer = place->get_if<Layer>()) places.emplace(layer, place);
  }
  return places;
}

/// Filters choose leaves, so a layer is shown to them as its weight under the layer's own path.
bool chooses(const Filter& filter, const nn::Linear& layer, const std::string& path) {
  return Leaf{.sites = {{.path = path, .variable = &layer.weight}}}.is_chosen_by(filter);
}

/// The layers that `filter` chooses among those with no adapter. Throws if it chooses one that has one.
std::vector<FoundModule> choose_layers(TreeRef model, const Filter& filter) {
  std::unordered_set<const void*> adapted;
  for (const auto& [object, path] : find_modules(model, typeid(nn::Lora))) {
    const nn::Linear& base = static_cast<const nn::Lora*>(object)->base;
    if (chooses(filter, base, path)) {
      fail("add_lora: \"", path, "\" has an adapter already; call merge_lora first, or leave it out");
    }
    adapted.insert(&base);
  }

  std::vector<FoundModule> chosen;
  std::vector<std::string> passed_over;
  for (FoundModule& found : find_modules(model, typeid(nn::Linear))) {
    if (adapted.contains(found.object)) continue;
    if (chooses(filter, *static_cast<const nn::Linear*>(found.object), found.path)) {
      chosen.push_back(std::move(found));
    } else {
      passed_over.push_back(std::move(found.path));
    }
  }
  if (chosen.empty()) {
    fail("add_lora: the filter ", filter, " selects no nn::Linear; it must fit a layer's whole path, as ",
         "path(\"**.query\") does, and the model has ", list_paths(passed_over));
  }
  return chosen;
}

/// That of the model's first module that has one.
Mode mode_of(TreeRef model) {
  struct FirstMode final : Visitor {
    std::optional<Mode> found;
    void mode(const ModeFlag& flag, const Path& /*path*/) override {
      if (!found) found = flag.get();
    }
  } first;
  model.walk(first);
  return first.found.value_or(Mode::train);
}

/// Puts `make(layer)` in the place of each of `layers` and returns their paths, unless one has no place.
template <class Layer, class Make>
std::vector<std::string> swap_layers(std::string_view op, std::string_view remedy, TreeRef model,
                                     const std::vector<FoundModule>& layers, const Make& make) {
  const auto places = places_of<Layer>(model);
  std::vector<std::string> paths;
  for (const auto& [object, path] : layers) {
    if (!places.contains(object)) {
      fail(op, ": \"", path, "\" is a plain ", name_of(typeid(Layer)), ", whose type cannot change; ",
           "declare the field as nn::Any<Tensor(const Tensor&)>, or ", remedy);
    }
    paths.push_back(path);
  }
  for (const FoundModule& found : layers) *places.at(found.object) = make(*static_cast<Layer*>(found.object));
  return paths;
}

}  // namespace

std::vector<std::string> add_lora_to(TreeRef model, const Filter& layers, const Rngs& rngs,
                                     const nn::LoraOptions& options) {
  const Mode mode = mode_of(model);
  const auto wrap = [&](nn::Linear& layer) {
    nn::Lora lora(std::move(layer), rngs, options);
    set_mode(lora, mode);
    return lora;
  };
  return swap_layers<nn::Linear>("add_lora", "leave it out of the filter", model,
                                 choose_layers(model, layers), wrap);
}

std::vector<std::string> merge_lora_in(TreeRef model) {
  return swap_layers<nn::Lora>("merge_lora", "call its merged()", model,
                               find_modules(model, typeid(nn::Lora)),
                               [](const nn::Lora& lora) { return lora.merged(); });
}

}  // namespace weft::detail
