#pragma once

#include <weft/graph/module/abstract.h>
#include <weft/graph/module/rngs.h>
#include <weft/io/file_path.h>
#include <weft/models/pretrained/config_file.h>
#include <weft/models/pretrained/weight_format.h>

#include <string>

namespace weft::detail {

/// The start of a config.json. `architecture` is transformers' class, such as "BertModel".
ConfigFile config_for(const std::string& model_type, const std::string& architecture);

void save_model(const io::FilePath& folder, TreeRef model, TreeRef pristine, const WeightFormat& format,
                ConfigFile settings);

/// Writes model.safetensors, and config.json with `settings` and the fields of `config`, making `folder` if
/// need be. Throws first if surgery has left `model` with another structure than `Model(config, rngs)` has.
template <class Model, class Config>
void save_pretrained(const io::FilePath& folder, const Model& model, const Config& config,
                     const WeightFormat& format, ConfigFile settings) {
  const Model pristine = abstract([&] { return Model(config, Rngs(0)); });
  settings.set_fields(config);
  save_model(folder, tree_ref(model), tree_ref(pristine), format, std::move(settings));
}

}  // namespace weft::detail
