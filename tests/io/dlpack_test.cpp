#include <weft/backends/registry.h>
#include <weft/core/tensor_impl.h>
#include <weft/graph/module/variable.h>
#include <weft/graph/transforms/jit.h>
#include <weft/io/dlpack.h>

#include <dlpack/dlpack.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/op_cases.h"

namespace weft::test {
namespace {

using io::from_dlpack;
using io::to_dlpack;
using testing::ElementsAre;

constexpr DLDataType kFloat32{kDLFloat, 32, 1};

/// Another library's tensor, which counts the calls of its deleter.
struct Foreign {
  std::vector<int64_t> shape, strides;
  DLManagedTensorVersioned managed;
  int deletions = 0;

  Foreign(void* data, std::vector<int64_t> sizes, std::vector<int64_t> steps = {},
          DLDataType dtype = kFloat32)
      : shape(std::move(sizes)), strides(std::move(steps)) {
    managed.version = {1, 0};
    managed.flags = 0;
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<Foreign*>(self->manager_ctx)->deletions;
    };
    managed.dl_tensor = {
        data, {kDLCPU, 0}, static_cast<int32_t>(shape.size()), dtype, shape.data(), strides.data(), 0};
  }
  Tensor import() { return from_dlpack(&managed); }
};

const void* address_of(const Tensor& x) { return detail::data_of("test", x); }

std::vector<float> floats_of(const DLTensor& x, int count) {
  const auto* data = static_cast<const float*>(x.data);
  return {data, data + count};
}

void increment(Param& param) {
  static auto step = jit([](Param& p) { p.assign(p.value() + 1); });
  step(param);
}

TEST(DLPack, AnExportDescribesTheTensorsOwnMemory) {
  const Tensor x = tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  DLManagedTensorVersioned* managed = to_dlpack(x);
  const DLTensor& lent = managed->dl_tensor;

  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(lent.data, address_of(x));
  EXPECT_EQ(lent.byte_offset, 0);
  EXPECT_EQ(lent.device.device_type, kDLCPU);
  EXPECT_THAT(std::vector(lent.shape, lent.shape + lent.ndim), ElementsAre(2, 3));
  EXPECT_THAT(std::vector(lent.strides, lent.strides + lent.ndim), ElementsAre(3, 1));
  managed->deleter(managed);
}

TEST(DLPack, EveryDTypeHasItsCodeAndComesBackWithoutACopy) {
  const std::vector<std::tuple<DType, int, int>> cases{
      {bool_, kDLBool, 8},   {u8, kDLUInt, 8},    {u32, kDLUInt, 32},  {i32, kDLInt, 32},  {i64, kDLInt, 64},
      {bf16, kDLBfloat, 16}, {f16, kDLFloat, 16}, {f32, kDLFloat, 32}, {f64, kDLFloat, 64}};
  for (const auto& [dtype, code, bits] : cases) {
    const Tensor x = cast(arange(3), dtype);
    DLManagedTensorVersioned* managed = to_dlpack(x);
    EXPECT_EQ(managed->dl_tensor.dtype.code, code) << dtype;
    EXPECT_EQ(managed->dl_tensor.dtype.bits, bits) << dtype;
    for (const Tensor& back : {from_dlpack(managed), from_dlpack(io::to_legacy_dlpack(x))}) {
      EXPECT_THAT(back, IsExactly(x));
      EXPECT_EQ(address_of(back), address_of(x));
    }
  }
}

TEST(DLPack, AnExportOutlivesItsTensorAndTheUpdatesOfItsVariable) {
  Param param(tensor<float>({1, 2}));
  DLManagedTensorVersioned* managed = to_dlpack(param.value());
  increment(param);
  increment(param);

  EXPECT_THAT(floats_of(managed->dl_tensor, 2), ElementsAre(1, 2));
  EXPECT_THAT(param.value(), HasValues({3, 4}));
  managed->deleter(managed);
}

TEST(DLPack, TheDeleterOfAnExportLetsUpdatesBeInPlaceAgain) {
  Param param(tensor<float>({1, 2}));
  const void* before = address_of(param.value());
  DLManagedTensorVersioned* managed = to_dlpack(param.value());
  managed->deleter(managed);
  increment(param);

  EXPECT_EQ(address_of(param.value()), before);
}

TEST(DLPack, AnImportSharesMemoryUntilItsLastUseEnds) {
  std::array<float, 5> values{0, 1, 2, 3, 4};
  Foreign foreign(values.data(), {2, 1, 2}, {2, 77, 1});  // an axis of one element may have any stride
  foreign.managed.dl_tensor.byte_offset = sizeof(float);
  Tensor x = foreign.import();
  Tensor copy = x;
  x = {};

  EXPECT_EQ(address_of(copy), &values[1]);
  EXPECT_THAT(copy * 2, IsTensor(f32, {2, 1, 2}, {2, 4, 6, 8}));
  EXPECT_EQ(foreign.deletions, 0);
  copy = {};
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, AVariableIsNeverUpdatedInImportedMemory) {
  std::array<float, 2> values{1, 2};
  Foreign foreign(values.data(), {2});
  Param param(foreign.import());
  ASSERT_EQ(address_of(param.value()), values.data());
  increment(param);

  EXPECT_THAT(values, ElementsAre(1, 2));
  EXPECT_THAT(param.value(), HasValues({2, 3}));
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, OtherLayoutsAreCopiedAndReleasedAtOnce) {
  std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  const auto expect = [](Foreign&& foreign, const std::vector<double>& expected) {
    const Tensor x = foreign.import();
    EXPECT_EQ(foreign.deletions, 1);
    EXPECT_THAT(x, HasValues(expected, kExact));
  };
  expect({values.data(), {3, 2}, {1, 3}}, {0, 3, 1, 4, 2, 5});
  expect({values.data(), {2, 2}, {3, 1}}, {0, 1, 3, 4});
  expect({&values[5], {3}, {-2}}, {5, 3, 1});
  expect({&values[1], {2, 2}, {0, 1}}, {1, 2, 1, 2});

  alignas(float) std::array<std::byte, 9> unaligned{};
  std::memcpy(&unaligned[1], &values[3], 8);
  expect({&unaligned[1], {2}}, {3, 4});
  std::array<uint8_t, 3> flags{0, 1, 255};
  expect({flags.data(), {3}, {}, {kDLBool, 8, 1}}, {0, 1, 1});
}

TEST(DLPack, ScalarsAndEmptyTensorsCross) {
  float value = 7;
  Foreign scalar(&value, {});
  scalar.managed.deleter = nullptr;
  EXPECT_THAT(scalar.import(), IsTensor(f32, {}, {7}));

  DLManagedTensorVersioned* empty = to_dlpack(zeros({2, 0}, i64));
  EXPECT_EQ(empty->dl_tensor.data, nullptr);
  EXPECT_THAT(sum(from_dlpack(empty), 1), IsTensor(i64, {2}, {0, 0}));
}

TEST(DLPack, WhatIsRefusedIsExplainedAndDeletedOnce) {
  const auto expect = [](const std::function<void(DLManagedTensorVersioned&)>& spoil,
                         std::string_view cause) {
    float value = 0;
    Foreign foreign(&value, {1, 1});
    spoil(foreign.managed);
    EXPECT_ERROR(foreign.import(), "from_dlpack", cause);
    EXPECT_EQ(foreign.deletions, 1) << cause;
  };
  expect([](auto& x) { x.version = {2, 5}; }, "DLPack 2.5");
  expect([](auto& x) { x.dl_tensor.device.device_type = kDLMetal; }, "type 8");
  expect([](auto& x) { x.dl_tensor.dtype = {kDLInt, 16, 1}; }, "16 bits");
  expect([](auto& x) { x.dl_tensor.dtype.lanes = 4; }, "4 lane");
  expect([](auto& x) { x.dl_tensor.ndim = 9; }, "9 axes");
  expect([](auto& x) { x.dl_tensor.shape = nullptr; }, "shape is a null");
  expect([](auto& x) { x.dl_tensor.shape[0] = -3; }, "-3");
  expect([](auto& x) { std::fill_n(x.dl_tensor.shape, 2, int64_t{1} << 40); }, "1099511627776");
  expect([](auto& x) { x.dl_tensor.data = nullptr; }, "elements");
  EXPECT_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), "null pointer");
}

TEST(DLPack, ATracedTensorHasNothingToExport) {
  auto exports = jit([](const Tensor& x) { return from_dlpack(to_dlpack(x)); });
  EXPECT_ERROR(exports(ones({2})), "to_dlpack", "traced");
}

/// Host memory in place of a GPU's. It counts the waits for its queue.
struct PretendGpu final : detail::HostBackend {
  int waits = 0;
  detail::Backend* previous = detail::register_backend(Device::Kind::cuda, this);

  ~PretendGpu() override { detail::register_backend(Device::Kind::cuda, previous); }
  void synchronize() override { ++waits; }
  detail::Closure lower(const detail::Graph& /*graph*/) override { fail("not computed here"); }
  std::shared_ptr<const detail::Executable> compile(const detail::Closure& /*lowered*/,
                                                    const detail::CompileOptions& /*options*/) override {
    fail("not computed here");
  }
};

TEST(DLPack, GpuMemoryChangesHandsOnlyAfterQueuedWork) {
  PretendGpu gpu;
  alignas(16) std::array<float, 4> values{};
  const auto on_gpu = [](Foreign& foreign) {
    foreign.managed.dl_tensor.device = {kDLCUDA, 1};
    return foreign.import();
  };
  Foreign dense(values.data(), {4});
  DLManagedTensorVersioned* managed = to_dlpack(on_gpu(dense));
  EXPECT_EQ(gpu.waits, 1);
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(managed->dl_tensor.device.device_id, 1);
  managed->deleter(managed);
  EXPECT_EQ(gpu.waits, 2);
  EXPECT_EQ(dense.deletions, 1);

  Foreign strided(values.data(), {2}, {2});
  EXPECT_ERROR(on_gpu(strided), "cuda:1", "strides [2]", "contiguous");
  Foreign unaligned(&values[1], {2});
  EXPECT_ERROR(on_gpu(unaligned), "4 bytes past");
}

/// A copy of `x` in read-only memory that ends where a page that cannot be read begins.
Tensor fenced(const Tensor& x) {
  struct Pages {
    std::span<std::byte> memory;
    DLManagedTensor* description;
    DLManagedTensor managed;
  };
  const size_t page = getpagesize();
  const size_t bytes = x.bytes();
  const size_t readable = (bytes / page + 1) * page;
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, readable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::byte* elements = start + readable - bytes;
  x.copy_bytes_to({elements, bytes});
  EXPECT_EQ(mprotect(start, readable, PROT_READ), 0);
  EXPECT_EQ(mprotect(start + readable, page, PROT_NONE), 0);

  DLManagedTensor* description = io::to_legacy_dlpack(x);
  auto* pages = new Pages{{start, readable + page}, description, *description};
  pages->managed.dl_tensor.data = elements;
  pages->managed.manager_ctx = pages;
  pages->managed.deleter = [](DLManagedTensor* self) {
    const std::unique_ptr<Pages> own(static_cast<Pages*>(self->manager_ctx));
    munmap(own->memory.data(), own->memory.size());
    own->description->deleter(own->description);
  };
  Tensor imported = from_dlpack(&pages->managed);
  EXPECT_EQ(address_of(imported), elements);
  return imported;
}

void expect_same_on_fenced_inputs(const Function& f, const TensorList& own) {
  TensorList imported;
  for (const Tensor& input : own) imported.push_back(fenced(input));
  const TensorList expected = f(own);
  const TensorList actual = f(imported);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_THAT(actual[i], IsClose(expected[i]));
}

// Weft's own buffers are aligned and padded to 64 bytes, which would hide a kernel that counts on either.
TEST(DLPack, NoKernelWritesToItsInputsOrReadsPastThem) {
  const ScopedThreadCount one(1);
  on_each_isa([] {
    Inputs source(0);
    for (const OpCase& op : op_cases()) {
      SCOPED_TRACE(op.name);
      const Function f = as_function(op.apply);
      for (const DType dtype : op.dtypes)
        expect_same_on_fenced_inputs(f, op.make_inputs(source, {.m = 5, .n = 37}, dtype));
      if (op.takes(f32) && op.is_differentiable()) {
        expect_same_on_fenced_inputs(prepare(Execution::compiled, gradient_of(scalar_loss(f))),
                                     op.make_inputs(source, {.m = 19, .n = 67}, f32));
      }
    }
  });
}

}  // namespace
}  // namespace weft::test
