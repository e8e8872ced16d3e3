#include <weft/core/host_memory.h>
#include <weft/graph/module/abstract.h>
#include <weft/io/checkpoint.h>

#include "graph/models.h"
#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::ElementsAre;
using CheckpointFile = InTemporaryFolder;

Affine zero_affine() { return {.weight = Param(zeros({2})), .bias = Param(zeros({2}))}; }

TEST_F(CheckpointFile, RestoresEverySortOfLeafAndTheMetadata) {
  Network saved;
  saved.layers[1].bias.assign(tensor<float>({-1, -2}));
  saved.mean.assign(number(3));
  saved.keys.assign(ones({2}));
  saved.table = tensor<float>({5, 6});
  saved.rngs();
  io::save_checkpoint(file, saved, {{"note", "a \"quoted\" café"}});

  Network loaded;
  EXPECT_EQ(io::load_checkpoint(file, loaded), io::Metadata({{"note", "a \"quoted\" café"}}));

  for (const auto& [path, value] : state(saved))
    EXPECT_THAT(state(loaded).at(path), IsExactly(value)) << path;
  EXPECT_THAT(loaded.rngs(), IsExactly(saved.rngs()));
}

TEST_F(CheckpointFile, IsSafetensorsKeyedByPartAndPath) {
  const Affine model;
  const Rngs rngs(1);
  const Tensor best = number(0.5);
  io::save_checkpoint(file, {{"model", model}, {"rngs", rngs}, {"best", best}});

  EXPECT_THAT(paths_in(io::load_safetensors(file)),
              ElementsAre("model.weight", "model.bias", "rngs.key", "rngs.count", "best", "__checksum__"));
}

TEST_F(CheckpointFile, ReadsAndWritesExactlyTheDocumentedFormat) {
  const Affine model;

  const io::Metadata metadata = io::load_checkpoint(fixture("version_1.safetensors"), {{"model", model}});
  io::save_checkpoint(file, {{"model", model}}, metadata);

  EXPECT_THAT(model.weight.value(), HasValues({1.5, -2}));
  EXPECT_THAT(model.bias.value(), HasValues({0.25, 8}));
  EXPECT_EQ(contents_of(file), contents_of(fixture("version_1.safetensors")));
}

TEST_F(CheckpointFile, NoticesAnyFlippedByteOrCutAndChangesNothing) {
  const std::string intact = contents_of(fixture("version_1.safetensors"));
  const Affine model = zero_affine();
  const io::CheckpointParts parts{{"model", model}};

  for (size_t i = 0; i < intact.size(); ++i) {
    std::string flipped = intact;
    flipped[i] ^= 1;
    write(flipped);
    EXPECT_ERROR(io::load_checkpoint(file, parts), "load_checkpoint", "model.safetensors") << "byte " << i;
    write(intact.substr(0, i));
    EXPECT_ERROR(io::load_checkpoint(file, parts), "load_checkpoint") << "cut at " << i;
  }
  EXPECT_THAT(model.weight.value(), HasValues({0, 0}));
}

TEST_F(CheckpointFile, RefusesANewerVersionAndPlainWeights) {
  const Affine model;
  io::save_safetensors(file, state(model));

  EXPECT_ERROR(io::load_checkpoint(fixture("version_2.safetensors"), model), "version 2", "newer Weft");
  EXPECT_ERROR(io::load_checkpoint(file, model), "load_safetensors");
}

TEST_F(CheckpointFile, LoadsOnlyThePartsThatAreNamed) {
  const Affine saved;
  const Affine average = zero_affine();
  io::save_checkpoint(file, {{"model", saved}, {"model_average", average}});
  const Affine model = abstract(zero_affine);

  io::load_checkpoint(file, {{"model", model}});

  EXPECT_THAT(model.bias.value(), HasValues({10, 20}));
}

TEST_F(CheckpointFile, RefusesAnotherStructureBeforeChangingAnything) {
  const std::vector<Affine> saved(2);
  io::save_checkpoint(file, {{"layers", saved}});
  std::vector<Affine> layers;
  const io::CheckpointParts parts{{"layers", layers}};

  layers.push_back(zero_affine());
  EXPECT_ERROR(io::load_checkpoint(file, parts), "nothing here takes", "layers.1.bias");
  layers.push_back({.bias = Param(zeros({3}))});
  EXPECT_ERROR(io::load_checkpoint(file, parts), "layers.1.bias", "f32[2] there", "f32[3] here");
  layers[1].bias.assign(zeros({2}, DType::bf16));
  EXPECT_ERROR(io::load_checkpoint(file, parts), "bf16[2] here");
  layers[1].bias.assign(zeros({2}));
  layers.emplace_back();
  EXPECT_ERROR(io::load_checkpoint(file, parts), "lacks", "layers.2.weight");
  EXPECT_THAT(layers[0].weight.value(), HasValues({0, 0}));
}

TEST_F(CheckpointFile, StoresATiedVariableOnceEvenAcrossParts) {
  const Product saved = tied_product(3);
  const Product loaded = tied_product(0);
  io::save_checkpoint(file, {{"first", saved.a}, {"model", saved}});

  io::load_checkpoint(file, {{"model", loaded}, {"first", loaded.a}});

  EXPECT_THAT(loaded(), HasValues({9}));
  EXPECT_THAT(paths_in(io::load_safetensors(file)), ElementsAre("first", "__checksum__"));
}

TEST_F(CheckpointFile, LoadsEachLeafOntoItsOwnDevice) {
  const Affine saved{.bias = Param(to(tensor<float>({4, 5}), Device::reference()))};
  io::save_checkpoint(file, saved);
  const Affine loaded{.weight = Param(to(zeros({2}), Device::reference()))};

  io::load_checkpoint(file, loaded);

  EXPECT_EQ(loaded.weight.value().device(), Device::reference());
  EXPECT_EQ(loaded.bias.value().device(), Device::cpu());
  EXPECT_THAT(loaded.weight.value(), HasValues({2, 3}));
  EXPECT_THAT(loaded.bias.value(), HasValues({4, 5}));
}

TEST_F(CheckpointFile, NeedsRoomForOneTensorAtMost) {
  std::vector<Param> model;
  model.reserve(16);
  for (int i = 0; i < 16; ++i) model.emplace_back(tensor(std::vector<float>(100'003, 1)));
  const int64_t before = detail::host_system_allocations();

  io::save_checkpoint(file, model);
  io::load_checkpoint(file, model);

  EXPECT_LE(detail::host_system_allocations() - before, 1);
}

TEST_F(CheckpointFile, SaysWhatIsWrongWithItsArguments) {
  const Network model;
  io::save_checkpoint(file, model);

  EXPECT_ERROR(io::load_checkpoint(file, model), "\"table\"", "const");
  EXPECT_ERROR(io::load_checkpoint(folder / "absent", model), "absent", "No such file");
  EXPECT_ERROR(io::save_checkpoint(file, {{"a", model}, {"a", model}}), "two parts", "\"a\"");
  EXPECT_ERROR(io::save_checkpoint(file, {{"a.b", model}}), "\"a.b\"", "no dot");
  EXPECT_ERROR(io::save_checkpoint(file, {{"__checksum__", model.mean}}), "reserved");
  EXPECT_ERROR(io::save_checkpoint(file, model, {{"weft.x", ""}}), "weft.x", "reserved");
}

}  // namespace
}  // namespace weft::test
