#include <weft/core/ops/movement.h>
#include <weft/graph/module/for_each.h>
#include <weft/graph/module/leaves.h>
#include <weft/io/safetensors.h>
#include <weft/models/pretrained/saving.h>
#include <weft/models/transformer.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kName = "save_pretrained";

void require_plain_projections(TreeRef model) {
  for (const auto& [object, path] : find_modules(model, typeid(models::Projection))) {
    if (static_cast<const models::Projection*>(object)->get_if<nn::Linear>() != nullptr) continue;
    fail(kName, ": \"", path, "\" is no longer a plain nn::Linear, so transformers could not load it; ",
         "if it has an adapter, call nn::merge_lora on the model or on a clone of it first");
  }
}

std::map<std::string, Shape> shapes_of(TreeRef model) {
  std::map<std::string, Shape> shapes;
  for (const Leaf& leaf : weights_of(model)) shapes.emplace(leaf.path(), leaf.stored().shape());
  return shapes;
}

void require_same_weights(TreeRef model, TreeRef pristine) {
  const auto complain = [](const std::string& path, std::string_view difference) {
    fail(kName, ": \"", path, "\" ", difference, ", so the folder would not describe this model; ",
         "undo the change, or save its state with io::save_safetensors");
  };
  std::map<std::string, Shape> expected = shapes_of(pristine);
  for (const auto& [path, shape] : shapes_of(model)) {
    const auto described = expected.extract(path);
    if (described.empty()) complain(path, "has no place in the model's config");
    if (described.mapped() != shape) {
      complain(path, concat("has shape ", shape, " where the model's config gives ", described.mapped()));
    }
  }
  if (!expected.empty()) complain(expected.begin()->first, "was removed or tied to another weight");
}

State stored_tensors(TreeRef model, const WeightFormat& format) {
  State stored;
  std::map<std::string, std::vector<Tensor>> parts;
  for (const Leaf& leaf : weights_of(model)) {
    const std::vector<WeightName> names = format.names_of(leaf);
    if (names.empty()) continue;
    const auto& [path, name, layout] = names.front();
    const Tensor value = to(leaf.value(), Device::cpu());
    std::vector<Tensor>& joined = parts[name];
    joined.resize(layout.parts);
    joined[layout.part] = layout.transposed ? transpose(value) : value;
    if (!std::ranges::all_of(joined, &Tensor::defined)) continue;
    stored.set(name, layout.parts > 1 ? concatenate(joined, layout.transposed ? -1 : 0) : joined.front());
    joined.clear();
  }
  return stored;
}

/// PyTorch's name for the widest of the dtypes: transformers loads every weight as that.
std::string dtype_name(const State& stored) {
  DType widest = stored.begin()->value.dtype();
  for (const auto& [name, value] : stored) widest = promote(widest, value.dtype());
  return widest == DType::bf16 ? "bfloat16" : concat("float", 8 * size_of(widest));
}

}  // namespace

ConfigFile config_for(const std::string& model_type, const std::string& architecture) {
  ConfigFile config;
  config.set("model_type", model_type);
  config.set_list("architectures", architecture);
  return config;
}

void save_model(const io::FilePath& folder, TreeRef model, TreeRef pristine, const WeightFormat& format,
                ConfigFile settings) {
  require_plain_projections(model);
  require_same_weights(model, pristine);
  const State stored = stored_tensors(model, format);
  settings.set("dtype", dtype_name(stored));

  const fs::path place = folder.string();
  std::error_code error;
  fs::create_directories(place, error);
  if (error) fail(kName, ": cannot make the folder \"", folder.string(), "\": ", error.message());
  // Each file is replaced by a rename, so a model that is mapped from this folder keeps the old one.
  io::save_safetensors(place / "model.safetensors", stored, {{"format", "pt"}});
  settings.save(place / "config.json");
}

}  // namespace weft::detail
