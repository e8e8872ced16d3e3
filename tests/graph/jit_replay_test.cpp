#include <weft/backends/registry.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/dropout.h>
#include <weft/nn/embedding.h>
#include <weft/nn/losses.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

const void* address_of(const Tensor& x) { return detail::data_of("test", x); }

void increment(const Param& w) { w.assign(w.value() + 1); }

class Replay : public testing::TestWithParam<Device> {
 private:
  DeviceScope scope_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Devices, Replay, testing::Values(Device::cpu(), Device::reference()),
                         testing::PrintToStringParamName());

TEST_P(Replay, UpdatesInPlaceUnlessATensorTakenEarlierWouldChange) {
  const Param w(zeros({2}));
  const auto f = jit(increment);
  const void* address = address_of(w.value());

  f(w);
  EXPECT_EQ(address_of(w.value()), address);
  const Tensor earlier = w.value();
  f(w);
  const Tensor reshaped = reshape(w.value(), {1, 2});
  f(w);

  EXPECT_THAT(earlier, HasValues({1, 1}));
  EXPECT_THAT(reshaped, HasValues({2, 2}));
  EXPECT_THAT(w.value(), HasValues({3, 3}));
}

TEST_P(Replay, ReadsOldValuesBeforeOverwritingThem) {
  const Product model{Param(tensor<float>({1, 2, 3, 4}, {2, 2})), Param(zeros({2, 2}))};
  const auto exchange = jit([&] {
    Tensor old = model.a.value();
    model.a.assign(model.b.value());
    model.b.assign(transpose(old, {1, 0}));
    return old;
  });
  const auto flip = jit([&] { model.b.assign(transpose(model.b.value(), {1, 0}) + 1); });

  EXPECT_THAT(exchange(), HasValues({1, 2, 3, 4}));
  EXPECT_THAT(model.a.value(), HasValues({0, 0, 0, 0}));
  EXPECT_THAT(model.b.value(), HasValues({1, 3, 2, 4}));
  flip();
  EXPECT_THAT(model.b.value(), HasValues({2, 3, 4, 5}));
}

struct Training {
  nn::Dropout dropout{0.5, Rngs(0)};
  nn::Embedding tokens{4, 8, Rngs(1)};
  BatchStat calls{number(0)};
};

Tensor train(const Training& model, const Optimizer& optimizer, const Tensor& ids, const Tensor& labels) {
  const auto [loss, grads] = value_and_grad(model, [&] {
    model.calls.assign(model.calls.value() + 1);
    const Tensor noise = model.dropout(ones({2, 8}));
    return nn::cross_entropy(model.tokens(ids) * noise, labels);
  });
  optimizer.update(model, grads);
  return loss;
}

TEST_P(Replay, ABadIndexOrLabelChangesNoVariable) {
  const Training model;
  const Optimizer optimizer(model, optim::adamw());
  const auto step = jit(train);
  const Tensor good = tensor<int32_t>({0, 3});
  const Tensor bad = tensor<int32_t>({0, 99});
  // Copied to the host: holding the tensors would stop the step from writing in place.
  const auto snapshot = [&] {
    std::vector<std::vector<double>> values;
    for (const auto& entry : state(std::tie(model, optimizer)))
      values.push_back(entry.value.to_vector<double>());
    return values;
  };
  step(model, optimizer, good, good);
  const auto before = snapshot();

  EXPECT_INDEX_ERROR(step(model, optimizer, bad, good), "99");
  EXPECT_INDEX_ERROR(step(model, optimizer, good, bad), "99");
  EXPECT_ERROR(step(model, optimizer, good, arange(3)), "[3]");

  EXPECT_EQ(snapshot(), before);
  step(model, optimizer, good, good);
  EXPECT_THAT(model.calls.value(), HasValues({2}));
}

TEST(SteadyState, AsksTheSystemForNoTensorMemory) {
  const Training model;
  const Optimizer optimizer(model, optim::adamw());
  const auto step = jit(train);
  const Tensor ids = arange(2);
  step(model, optimizer, ids, ids);
  const int64_t allocations = detail::host_system_allocations();
  const void* address = address_of(model.tokens.weight.value());

  for (int call = 0; call < 20; ++call) step(model, optimizer, ids, ids);

  EXPECT_EQ(detail::host_system_allocations(), allocations);
  EXPECT_EQ(address_of(model.tokens.weight.value()), address);
}

enum class Fault : uint8_t { none, compiling, allocating, running };

/// The reference back end under another device's name, failing on request.
class FaultyBackend final : public detail::Backend {
 public:
  Fault fault = Fault::none;

  std::shared_ptr<detail::Buffer> allocate(int64_t bytes) override {
    fail_if(Fault::allocating);
    return real_.allocate(bytes);
  }
  void upload(const void* host, void* device, int64_t bytes) override { real_.upload(host, device, bytes); }
  void download(const void* device, void* host, int64_t bytes) override {
    real_.download(device, host, bytes);
  }
  int64_t memory_bytes() const override { return real_.memory_bytes(); }
  detail::Closure lower(const detail::Graph& graph) override { return real_.lower(graph); }
  std::shared_ptr<const detail::Executable> compile(const detail::Closure& lowered,
                                                    const detail::CompileOptions& options) override {
    fail_if(Fault::compiling);
    return std::make_shared<Wrapper>(*this, real_.compile(lowered, options));
  }

 private:
  struct Wrapper final : detail::Executable {
    Wrapper(const FaultyBackend& maker, std::shared_ptr<const Executable> wrapped)
        : backend(maker), real(std::move(wrapped)) {}
    void run(std::span<void* const> addresses, void* arena) const override {
      real->run(addresses, arena);
      backend.fail_if(Fault::running);
    }
    int64_t arena_bytes() const override { return real->arena_bytes(); }
    int64_t kernel_count() const override { return real->kernel_count(); }
    std::string describe() const override { return real->describe(); }
    std::string draw() const override { return real->draw(); }

    const FaultyBackend& backend;
    std::shared_ptr<const Executable> real;
  };

  void fail_if(Fault now) const {
    if (fault == now) fail("the device failed");
  }

  Backend& real_ = detail::backend_of(Device::reference());
};

class Failure : public testing::Test {
 protected:
  ~Failure() override { detail::register_backend(Device::Kind::cuda, previous_); }

  static FaultyBackend& backend() {
    static FaultyBackend instance;  // outlives the executables that eager ops cache
    return instance;
  }

  void call_with(Fault fault, const Product& model) const {
    backend().fault = fault;
    EXPECT_ERROR(accumulate(model), "the device failed");
    backend().fault = Fault::none;
  }

  static Tensor add_b_to_a(const Product& model) {
    model.a.assign(model.a.value() + model.b.value());
    return model.a.value();
  }

  const Jitted<Tensor (*)(const Product&)> accumulate = jit(add_b_to_a);

 private:
  detail::Backend* previous_ = detail::register_backend(Device::Kind::cuda, &backend());
  DeviceScope scope_{Device::cuda()};
};

TEST_F(Failure, WhileCompilingOrAllocatingChangesNoVariable) {
  const Product model{Param(number(1)), Param(number(2))};

  call_with(Fault::compiling, model);
  call_with(Fault::allocating, model);
  EXPECT_THAT(accumulate(model), HasValues({3}));
  call_with(Fault::allocating, model);
  EXPECT_THAT(accumulate(model), HasValues({5}));
}

TEST_F(Failure, DuringReplayLosesWrittenVariablesUntilTheyAreAssignedOrLoaded) {
  Product model{Param(number(1)), Param(number(2))};

  call_with(Fault::running, model);
  EXPECT_ERROR(model.a.value(), "compiled call failed");
  EXPECT_ERROR(accumulate(model), "compiled call failed");
  EXPECT_THAT(model.b.value(), HasValues({2}));
  model.a.assign(number(10));
  EXPECT_THAT(accumulate(model), HasValues({12}));

  call_with(Fault::running, model);
  load(model, {{"a", number(20)}, {"b", number(3)}});
  EXPECT_THAT(accumulate(model), HasValues({23}));
}

}  // namespace
}  // namespace weft::test
