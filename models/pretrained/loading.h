#pragma once

#include <weft/graph/module/abstract.h>
#include <weft/graph/module/convert.h>
#include <weft/graph/module/rngs.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/models/pretrained.h>
#include <weft/models/pretrained/config_file.h>
#include <weft/models/pretrained/weight_format.h>

#include <string_view>

namespace weft::detail {

/// The files of a model that is about to be loaded.
class StoredModel {
 public:
  /// Reads config.json, and throws unless its "model_type" is `model_type`.
  StoredModel(const io::FilePath& name_or_folder, std::string_view model_type,
              const models::PretrainedOptions& options);

  const io::ModelFiles& files() const { return files_; }
  const ConfigFile& config() const { return config_; }

  /// `Model(config, rngs)` with the stored weights, in `Mode::eval`. No initializer runs for them.
  template <class Model, class Config>
  Model load(const Config& config, const WeightFormat& format) const {
    const Rngs rngs(options_.seed);
    Model model = abstract([&] { return cast(Model(config, rngs), options_.dtype); });
    fill(tree_ref(model), format);
    return model;
  }

 private:
  void fill(TreeRef model, const WeightFormat& format) const;

  models::PretrainedOptions options_;
  io::ModelFiles files_;
  ConfigFile config_;
};

/// The body of a `from_pretrained`: `load(stored_model)`, with the model's name in front of any error.
template <class Load>
auto from_pretrained(const io::FilePath& name_or_folder, std::string_view model_type,
                     const models::PretrainedOptions& options, const Load& load) {
  try {
    return load(StoredModel(name_or_folder, model_type, options));
  } catch (const io::HubUnavailable&) {
    throw;  // callers tell it apart by its type, and it names the model already
  } catch (const Error& error) {
    fail("from_pretrained: cannot load \"", name_or_folder.string(), "\": ", readable(error.what()));
  }
}

/// `count`, unless no real model has so many layers: a damaged config must not take all memory.
int64_t require_layer_count(std::string_view who, std::string_view what, int64_t count);

}  // namespace weft::detail
