#include <weft/backends/cuda/cudnn/descriptor.h>

#include <algorithm>
#include <cassert>

namespace weft::detail::cuda::cudnn {

namespace {

std::vector<cudnnBackendDescriptor_t> raw_handles(std::span<const Descriptor> descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::raw);
  return handles;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  WEFT_CUDA_CALL(cudnnBackendCreateDescriptor, type, &state_->raw);
}

Descriptor::State::~State() {
  if (raw == nullptr) return;
  [[maybe_unused]] const cudnnStatus_t status = vendor().cudnnBackendDestroyDescriptor(raw);
  assert(status == CUDNN_STATUS_SUCCESS);
}

Descriptor& Descriptor::set_all(Name name, std::span<const Descriptor> parts) {
  WEFT_CUDA_CALL(cudnnBackendSetAttribute, raw(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts),
                 raw_handles(parts).data());
  state_->held.insert(state_->held.end(), parts.begin(), parts.end());
  return *this;
}

Descriptor& Descriptor::finalize() {
  WEFT_CUDA_CALL(cudnnBackendFinalize, raw());
  return *this;
}

bool Descriptor::try_finalize() { return vendor().cudnnBackendFinalize(raw()) == CUDNN_STATUS_SUCCESS; }

std::vector<Descriptor> Descriptor::get_parts(Name name, cudnnBackendDescriptorType_t type,
                                              int64_t limit) const {
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> parts;
  for (int64_t i = 0; i < limit; ++i) parts.emplace_back(type).state_->held.push_back(*this);
  const int64_t filled = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, limit, raw_handles(parts).data());
  parts.erase(parts.begin() + filled, parts.end());
  return parts;
}

int64_t Descriptor::count(Name name, cudnnBackendAttributeType_t type) const {
  int64_t count = 0;
  WEFT_CUDA_CALL(cudnnBackendGetAttribute, raw(), name, type, 0, &count, nullptr);
  return count;
}

int64_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, int64_t limit, void* values) const {
  if (limit == 0) return 0;
  int64_t count = 0;
  WEFT_CUDA_CALL(cudnnBackendGetAttribute, raw(), name, type, limit, &count, values);
  return std::min(count, limit);
}

}  // namespace weft::detail::cuda::cudnn
