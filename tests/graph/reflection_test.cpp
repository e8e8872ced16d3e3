#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Param param(double value) { return Param(number(value)); }

struct Options {
  std::vector<int> sizes;
  bool operator==(const Options&) const = default;
};

struct Containers {
  std::vector<Param> list;
  std::array<Param, 2> fixed{param(1), param(2)};
  std::optional<Param> present = param(3);
  std::optional<Param> absent;
  std::map<std::string, Param> named;
  std::map<int, Param> numbered;
  std::tuple<int, Param> tuple{7, param(4)};
  std::pair<Param, double> pair{param(5), 0.5};
  std::variant<std::monostate, Param, Affine> choice = Affine{};
  std::unique_ptr<Param> owned = std::make_unique<Param>(param(6));
  std::unique_ptr<Affine> null;
  std::shared_ptr<Param> shared = std::make_shared<Param>(param(7));
  Static<Options> options{Options{{1, 2}}};
};

Containers filled_containers() {
  Containers model;
  model.list.push_back(param(8));
  model.named.emplace("z", param(9));
  model.named.emplace("a", param(10));
  model.numbered.emplace(-3, param(11));
  return model;
}

TEST(Reflection, ContainersAddIndicesAndKeysToPaths) {
  EXPECT_THAT(paths_in(state(filled_containers())),
              ElementsAre("list.0", "fixed.0", "fixed.1", "present", "named.a", "named.z", "numbered.-3",
                          "tuple.1", "pair.0", "choice.weight", "choice.bias", "owned", "shared"));
}

TEST(Reflection, CloneRebuildsEveryContainerAroundNewVariables) {
  const Containers model = filled_containers();
  const State before = state(model);

  Containers copy = clone(model);
  for (const auto& [path, value] : before) {
    EXPECT_THAT(state(copy).at(path), IsExactly(value)) << path;
    update(copy, {{path, value + 1}});
    EXPECT_THAT(state(model).at(path), IsExactly(value)) << path;
  }
  EXPECT_EQ(paths_in(state(copy)), paths_in(before));
  EXPECT_EQ(std::get<0>(copy.tuple), 7);
  EXPECT_EQ(copy.pair.second, 0.5);
  EXPECT_THAT(copy.options->sizes, ElementsAre(1, 2));
}

TEST(Reflection, PlainFieldsAreCopiedAndAreNotLeaves) {
  struct Settings {
    bool flag;
    DType dtype;
    std::string name;
    Shape shape;
    Device device;
    std::vector<bool> mask;
    Tensor (*activation)(const Tensor&);
    Tensor undefined;
  };
  const Settings settings{true, DType::f16, "name", {2, 3}, Device::reference(), {true, false}, tanh};

  const Settings copy = clone(settings);

  EXPECT_THAT(state(settings), IsEmpty());
  EXPECT_EQ(std::tie(copy.flag, copy.dtype, copy.name, copy.shape, copy.device, copy.mask, copy.activation),
            std::tie(settings.flag, settings.dtype, settings.name, settings.shape, settings.device,
                     settings.mask, settings.activation));
  EXPECT_FALSE(copy.undefined.defined());
}

// A vector claims to be copyable whatever it holds, so under Clang Boost.PFR tries to copy `heads`.
#ifndef __clang__
TEST(Reflection, LocalTypesNest) {
  struct Block {
    std::vector<std::optional<Affine>> heads;
  };
  struct Model {
    std::array<Block, 2> blocks;
  } model;
  model.blocks[1].heads.resize(3);
  model.blocks[1].heads[2].emplace();

  EXPECT_THAT(paths_in(state(clone(model))), ElementsAre("blocks.1.heads.2.weight", "blocks.1.heads.2.bias"));
}
#endif

template <class Inner>
class Wrapper {
 public:
  explicit Wrapper(int label) : label(label), gain(number(1)) {}
  int given_label() const { return label; }

 private:
  int label;
  Inner inner;
  Param gain;

  WEFT_MODULE(Wrapper, label, inner, gain)
};

TEST(Reflection, TheMacroReachesPrivateFieldsOfATemplate) {
  const auto copy = clone(Wrapper<Affine>(42));

  EXPECT_THAT(paths_in(state(copy)), ElementsAre("inner.weight", "inner.bias", "gain"));
  EXPECT_EQ(copy.given_label(), 42);
}

TEST(Reflection, StdTieJoinsModelsWithoutCopyingThem) {
  Affine first;
  Affine second;

  update(std::tie(first, second), {{"1.bias", zeros({2})}});
  const std::tuple<Affine, Affine> copies = clone(std::tie(first, second));

  EXPECT_THAT(second.bias.value(), HasValues({0, 0}));
  EXPECT_THAT(std::get<0>(copies).bias.value(), HasValues({10, 20}));
  EXPECT_THAT(std::get<1>(copies).bias.value(), HasValues({0, 0}));
}

TEST(Reflection, ASharedModuleIsCountedOnceAndStaysSharedInAClone) {
  const auto layer = std::make_shared<Affine>();
  const std::vector<std::shared_ptr<Affine>> layers{layer, std::make_shared<Affine>(), layer};

  const auto copy = clone(layers);

  EXPECT_EQ(count_params(layers), 8);
  EXPECT_EQ(copy[0], copy[2]);
  EXPECT_NE(copy[0], copy[1]);
  EXPECT_NE(copy[0], layer);
}

struct Link {
  std::shared_ptr<Link> next;
};

TEST(Reflection, AModuleMayHoldItsOwnTypeButNotItself) {
  const auto link = std::make_shared<Link>(Link{std::make_shared<Link>()});
  EXPECT_NE(clone(link)->next, nullptr);

  link->next = link;
  EXPECT_ERROR(state(link), "must not contain itself");
  EXPECT_ERROR(clone(link), "must not contain itself");
  link->next = nullptr;
}

TEST(Reflection, TwoLeavesMayNotSpellTheSamePath) {
  std::map<std::string, std::variant<Param, Affine>> model;
  model.emplace("a", Affine{});
  model.emplace("a.bias", param(1));

  EXPECT_ERROR(state(model), "two leaves", "\"a.bias\"");
}

}  // namespace
}  // namespace weft::test
