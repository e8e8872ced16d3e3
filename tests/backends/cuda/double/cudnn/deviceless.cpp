#include "backends/cuda/double/cudnn/deviceless.h"

namespace weft::test::gpu::cudnn {
namespace {

// cuDNN does not document this schema, so the back end itself never relies on it.
constexpr std::string_view kH100 = R"({
  "deviceVer": 900, "multiProcessorCount": 132, "warpSize": 32, "maxSharedMemoryPerBlock": 49152,
  "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536,
  "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxBlockSize": [1024, 1024, 64],
  "maxGridSize": [2147483647, 65535, 65535], "maxThreadsPerSM": 2048, "regsPerBlock": 65536,
  "totalGlobalMem": 85017493504, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "l2CacheSize": 52428800, "driverVer": 13000, "deviceName": "NVIDIA H100 80GB HBM3",
  "supportCoopLaunch": 1, "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0})";

void require_success(cudnnStatus_t status) {
  require(status == CUDNN_STATUS_SUCCESS, "the real cuDNN gave ", cudnnGetErrorString(status));
}

using Owned = std::unique_ptr<void, decltype(&cudnnBackendDestroyDescriptor)>;

Owned create(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  require_success(cudnnBackendCreateDescriptor(type, &descriptor));
  return {descriptor, &cudnnBackendDestroyDescriptor};
}

template <class T>
std::vector<T> read(cudnnBackendDescriptor_t descriptor, Record::Name name, cudnnBackendAttributeType_t type,
                    std::vector<T> room) {
  int64_t count = 0;
  require_success(cudnnBackendGetAttribute(descriptor, name, type, std::ssize(room), &count,
                                           static_cast<void*>(room.data())));
  room.resize(count);
  return room;
}

}  // namespace

void describe_device(cudnnBackendDescriptor_t descriptor, Record::Name name) {
  static auto* const device = [] {
    Owned made = create(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    require_success(cudnnBackendSetAttribute(made.get(), CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                             CUDNN_TYPE_CHAR, std::ssize(kH100), kH100.data()));
    require_success(cudnnBackendFinalize(made.get()));
    return made.release();
  }();
  require_success(cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                           static_cast<const void*>(&device)));
}

Record engine_of(cudnnBackendDescriptor_t configuration) {
  const Owned engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  read(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{engine.get()});
  Record record{.type = CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  record.set(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
             read(engine.get(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                  std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT)));
  record.set(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
             read(engine.get(), CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                  std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT)));
  return record;
}

int64_t workspace_bytes_of(cudnnBackendDescriptor_t plan) {
  return read(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::vector<int64_t>(1))
      .at(0);
}

}  // namespace weft::test::gpu::cudnn
