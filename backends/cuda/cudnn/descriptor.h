#pragma once

#include <weft/backends/cuda/vendor.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace weft::detail::cuda::cudnn {

// Their replacement, a description of the device, is for planning without one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
inline constexpr auto kGraphHandle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
inline constexpr auto kPlanHandle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

/// What cuDNN calls the C++ type of an attribute's elements.
template <class T>
consteval cudnnBackendAttributeType_t attribute_type() {
  if (std::same_as<T, bool>) return CUDNN_TYPE_BOOLEAN;
  if (std::same_as<T, char>) return CUDNN_TYPE_CHAR;
  if (std::same_as<T, int64_t>) return CUDNN_TYPE_INT64;
  if (std::same_as<T, float>) return CUDNN_TYPE_FLOAT;
  if (std::same_as<T, double>) return CUDNN_TYPE_DOUBLE;
  if (std::same_as<T, const void*>) return CUDNN_TYPE_VOID_PTR;
  if (std::same_as<T, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if (std::same_as<T, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if (std::same_as<T, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if (std::same_as<T, cudnnPointwiseMode_t>) return CUDNN_TYPE_POINTWISE_MODE;
  if (std::same_as<T, cudnnReduceTensorOp_t>) return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
  if (std::same_as<T, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if (std::same_as<T, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  if (std::same_as<T, cudnnBackendBehaviorNote_t>) return CUDNN_TYPE_BEHAVIOR_NOTE;
  throw "no attribute has this type";
}

/// A shared handle to one of cuDNN's descriptors, which is given its attributes, then finalised, and only
/// then read or used. It keeps alive the descriptors that it refers to. Failures throw, unless noted.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t raw() const { return state_->raw; }

  template <class T>
  Descriptor& set(Name name, T value) {
    return set_all(name, std::span<const T>(&value, 1));
  }
  template <class T>
  Descriptor& set_all(Name name, std::span<const T> values) {
    WEFT_CUDA_CALL(cudnnBackendSetAttribute, raw(), name, attribute_type<T>(), std::ssize(values),
                   values.data());
    return *this;
  }
  Descriptor& set_all(Name name, std::span<const Descriptor> parts);

  Descriptor& finalize();
  /// False if cuDNN refuses, which is how it says that it does not support something.
  [[nodiscard]] bool try_finalize();

  template <class T>
  std::vector<T> get_all(Name name, int64_t limit) const {
    std::vector<T> values(limit);
    values.resize(read(name, attribute_type<T>(), limit, values.data()));
    return values;
  }
  template <class T>
  T get(Name name) const {
    return get_all<T>(name, 1).at(0);
  }
  /// The first `limit` descriptors, each of this `type`, that an attribute holds.
  std::vector<Descriptor> get_parts(Name name, cudnnBackendDescriptorType_t type, int64_t limit) const;
  /// How many elements an attribute holds, at most.
  int64_t count(Name name, cudnnBackendAttributeType_t type) const;

 private:
  struct State {
    cudnnBackendDescriptor_t raw = nullptr;
    std::vector<Descriptor> held;

    ~State();
  };

  int64_t read(Name name, cudnnBackendAttributeType_t type, int64_t limit, void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace weft::detail::cuda::cudnn
