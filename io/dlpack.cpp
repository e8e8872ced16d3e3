#include <weft/core/backend.h>
#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/dlpack.h>

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>

namespace weft::io {
namespace {

using detail::TensorType;

/// The CUDA kernels load this many bytes at once. Those of the CPU need only each element's own alignment.
constexpr int64_t kGpuAlignment = 16;

constexpr std::array kDTypes{DType::bool_, DType::u8,  DType::u32, DType::i32, DType::i64,
                             DType::bf16,  DType::f16, DType::f32, DType::f64};

DLDataType describe(DType dtype) {
  DLDataTypeCode code = is_signed(dtype) ? kDLInt : kDLUInt;
  if (is_floating(dtype)) code = dtype == DType::bf16 ? kDLBfloat : kDLFloat;
  if (dtype == DType::bool_) code = kDLBool;
  return {.code = static_cast<uint8_t>(code), .bits = static_cast<uint8_t>(8 * size_of(dtype)), .lanes = 1};
}

Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

/// Holding the tensor is what keeps an update in place away from its elements.
template <class Managed>
struct Loan {
  Tensor tensor;
  std::array<int64_t, kMaxRank> shape{}, strides{};
  Managed managed;
};

template <class Managed>
Managed* lend(const Tensor& x) {
  void* data = detail::data_of("to_dlpack", x);
  synchronize(x.device());

  auto* loan = new Loan<Managed>;
  loan->tensor = x;
  std::ranges::copy(x.shape(), loan->shape.begin());
  std::ranges::copy(dense_strides(x.shape()), loan->strides.begin());
  loan->managed.dl_tensor = {
      .data = x.size() > 0 ? data : nullptr,
      .device = {x.device().kind() == Device::Kind::cuda ? kDLCUDA : kDLCPU, x.device().index()},
      .ndim = x.rank(),
      .dtype = describe(x.dtype()),
      .shape = loan->shape.data(),
      .strides = loan->strides.data(),
      .byte_offset = 0,
  };
  loan->managed.manager_ctx = loan;
  loan->managed.deleter = [](Managed* self) { delete static_cast<Loan<Managed>*>(self->manager_ctx); };
  return &loan->managed;
}

/// Calls the other library's deleter when it is destroyed.
using Claim = std::shared_ptr<void>;

template <class Managed>
Claim take_over(Managed* source) {
  if (source == nullptr) fail("from_dlpack: got a null pointer; give the other library's managed tensor");
  return {source, [](Managed* self) {
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

class BorrowedBuffer final : public detail::Buffer {
 public:
  BorrowedBuffer(Claim claim, void* data, Device device)
      : claim_(std::move(claim)), data_(data), backend_(detail::backend_of(device)) {}
  ~BorrowedBuffer() override {
    try {
      backend_.synchronize();  // queued work may still read the elements
    } catch (const Error&) {   // NOLINT(bugprone-empty-catch): a device that has failed reads no more
    }
  }

  void* data() const override { return data_; }
  bool is_writable() const override { return false; }

 private:
  Claim claim_;
  void* data_;
  detail::Backend& backend_;
};

Device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if (device.device_type == kDLCUDA) return Device::cuda(device.device_id);
  fail("from_dlpack: the tensor is on a device of DLPack's type ", static_cast<int>(device.device_type),
       "; move it to the CPU or to a CUDA GPU first");
}

DType dtype_from(DLDataType type) {
  for (const DType dtype : kDTypes) {
    const DLDataType known = describe(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == known.lanes) return dtype;
  }
  fail("from_dlpack: Weft has no dtype for DLPack's type code ", int{type.code}, " with ", int{type.bits},
       " bits and ", int{type.lanes},
       " lane(s); convert the tensor to bool, u8, u32, i32, i64, bf16, f16, f32 or f64");
}

Shape shape_of(const DLTensor& source) {
  if (source.ndim < 0 || source.ndim > kMaxRank) {
    fail("from_dlpack: the tensor has ", source.ndim, " axes; reshape it to at most ", kMaxRank);
  }
  if (source.ndim > 0 && source.shape == nullptr) fail("from_dlpack: the tensor's shape is a null pointer");
  const Shape shape(std::span<const int64_t>(source.shape, source.ndim));
  detail::check_sizes("from_dlpack", shape);
  return shape;
}

bool is_dense(const Shape& shape, const Shape& strides) {
  const Shape dense = dense_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

/// Other libraries take any byte but 0 as true, while kernels count on 1.
bool has_odd_bools(const std::byte* elements, const TensorType& type) {
  return type.dtype == DType::bool_ &&
         std::any_of(elements, elements + type.bytes(), [](std::byte flag) { return flag > std::byte{1}; });
}

/// Copies the part of `from` that spans `axis` and those after it, and returns the end of what it wrote.
std::byte* copy_strided(const std::byte* from, const TensorType& type, const Shape& strides, int axis,
                        std::byte* to) {
  const int64_t width = size_of(type.dtype);
  if (axis == type.shape.rank()) return std::copy_n(from, width, to);
  if (axis == type.shape.rank() - 1 && strides[axis] == 1)
    return std::copy_n(from, type.shape[axis] * width, to);
  for (int64_t i = 0; i < type.shape[axis]; ++i) {
    to = copy_strided(from + i * strides[axis] * width, type, strides, axis + 1, to);
  }
  return to;
}

Tensor borrow(const DLTensor& source, Claim claim) {
  const Device device = device_of(source.device);
  const TensorType type{shape_of(source), dtype_from(source.dtype)};
  if (type.bytes() == 0) return detail::allocate_tensor(type, device);
  if (source.data == nullptr) fail("from_dlpack: the elements of a ", type, " tensor are a null pointer");

  std::byte* elements = static_cast<std::byte*>(source.data) + source.byte_offset;
  const Shape strides = source.strides != nullptr
                            ? Shape(std::span<const int64_t>(source.strides, source.ndim))
                            : dense_strides(type.shape);
  const bool is_on_host = device == Device::cpu();
  const int64_t alignment = is_on_host ? size_of(type.dtype) : kGpuAlignment;
  if (is_dense(type.shape, strides) && reinterpret_cast<uintptr_t>(elements) % alignment == 0 &&
      !(is_on_host && has_odd_bools(elements, type))) {
    return detail::TensorAccess::make(
        {type, device, std::make_shared<BorrowedBuffer>(std::move(claim), elements, device)});
  }
  if (!is_on_host) {
    fail("from_dlpack: a tensor on ", device, " must be row-major, dense and aligned to ", alignment,
         " bytes, but this ", type, " has the strides ", strides, " and starts ",
         reinterpret_cast<uintptr_t>(elements) % alignment,
         " bytes past a boundary; make a contiguous copy first");
  }
  const DeviceScope scope(device);
  return from_bytes(type.shape, type.dtype,
                    [&](std::span<std::byte> to) { copy_strided(elements, type, strides, 0, to.data()); });
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& x) {
  auto* managed = lend<DLManagedTensorVersioned>(x);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x) { return lend<DLManagedTensor>(x); }

Tensor from_dlpack(DLManagedTensorVersioned* source) {
  Claim claim = take_over(source);
  // Of another major version's fields, only the version and the deleter are known to lie where they do here.
  if (source->version.major != DLPACK_MAJOR_VERSION) {
    fail("from_dlpack: the tensor is of DLPack ", source->version.major, '.', source->version.minor,
         "; ask its library for version ", DLPACK_MAJOR_VERSION);
  }
  return borrow(source->dl_tensor, std::move(claim));
}

Tensor from_dlpack(DLManagedTensor* source) {
  Claim claim = take_over(source);
  return borrow(source->dl_tensor, std::move(claim));
}

}  // namespace weft::io
