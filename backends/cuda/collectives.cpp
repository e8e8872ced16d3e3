#include <weft/backends/cuda/collectives.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/graph/compiler/overlap.h>

#include <algorithm>
#include <utility>

namespace weft::detail::cuda {
namespace {

nccl::DataType nccl_type(DType dtype) {
  switch (dtype) {
    case DType::bool_:
    case DType::u8: return nccl::DataType::u8;
    case DType::u32: return nccl::DataType::u32;
    case DType::i32: return nccl::DataType::i32;
    case DType::i64: return nccl::DataType::i64;
    case DType::bf16: return nccl::DataType::bf16;
    case DType::f16: return nccl::DataType::f16;
    case DType::f32: return nccl::DataType::f32;
    case DType::f64: break;
  }
  return nccl::DataType::f64;
}

nccl::Reduction nccl_reduction(Combine combine) {
  switch (combine) {
    case Combine::mean: return nccl::Reduction::average;
    case Combine::max: return nccl::Reduction::max;
    case Combine::min: return nccl::Reduction::min;
    default: return nccl::Reduction::sum;
  }
}

nccl::Comm* connect(const CollectiveAttrs& attrs) {
  load_nccl(vendor());
  nccl::UniqueId id{};
  if (attrs.rank == 0) WEFT_CUDA_CALL(ncclGetUniqueId, &id);
  communicator().run({Op::broadcast_from, {attrs.rank, attrs.ranks}, {{sizeof id}, DType::u8}}, &id, &id);
  nccl::Comm* comm = nullptr;
  WEFT_CUDA_CALL(ncclCommInitRank, &comm, attrs.ranks, id, attrs.rank);
  return comm;
}

/// NCCL works on a stream of its own, beside the kernels. Events order the two where a collective starts and
/// where it is awaited. One of the GPU's services, which asks nothing of a vendor until a collective starts.
class Collectives {
 public:
  explicit Collectives(Gpu& gpu) : kernels_(gpu.stream()) {}

  void start(const Collective& collective, const void* input, void* output) {
    if (stream_ == nullptr) WEFT_CUDA_CALL(cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
    if (comm_ == nullptr) comm_ = connect(collective.attrs);
    if (std::ranges::count(slots_, nullptr, &Slot::output) == 0) {
      cudaEvent_t event = nullptr;
      WEFT_CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
      slots_.push_back({event});
    }
    // A wait is for the event as it was last recorded, so one serves both ways.
    Slot& slot = *std::ranges::find(slots_, nullptr, &Slot::output);
    WEFT_CUDA_CALL(cudaEventRecord, slot.event, kernels_);
    WEFT_CUDA_CALL(cudaStreamWaitEvent, stream_, slot.event, cudaEventWaitDefault);
    queue(collective, input, output);
    WEFT_CUDA_CALL(cudaEventRecord, slot.event, stream_);
    slot.output = output;
  }

  void await(const void* output) {
    for (Slot& slot : slots_) {
      if (slot.output != output) continue;
      WEFT_CUDA_CALL(cudaStreamWaitEvent, kernels_, slot.event, cudaEventWaitDefault);
      slot.output = nullptr;
    }
  }

  // An exception is already on its way. If this fails too, the device is lost, and the next call will say so.
  void await_all() noexcept {
    for (Slot& slot : slots_) {
      if (std::exchange(slot.output, nullptr) == nullptr) continue;
      if (vendor().cudaStreamWaitEvent(kernels_, slot.event, cudaEventWaitDefault) != cudaSuccess)
        vendor().cudaGetLastError();
    }
  }

 private:
  struct Slot {
    cudaEvent_t event;
    const void* output = nullptr;  // of the collective whose end the event marks, until that is awaited
  };

  void queue(const Collective& collective, const void* input, void* output) {
    const auto count = static_cast<size_t>(collective.input.shape.elements());
    const nccl::DataType type = nccl_type(collective.input.dtype);
    const nccl::Reduction reduction = nccl_reduction(collective.attrs.combine);
    switch (collective.op) {
      case Op::all_reduce:
        return WEFT_CUDA_CALL(ncclAllReduce, input, output, count, type, reduction, comm_, stream_);
      case Op::all_gather: return WEFT_CUDA_CALL(ncclAllGather, input, output, count, type, comm_, stream_);
      case Op::reduce_scatter:
        return WEFT_CUDA_CALL(ncclReduceScatter, input, output, count / collective.attrs.ranks, type,
                              reduction, comm_, stream_);
      default:
        return WEFT_CUDA_CALL(ncclBroadcast, input, output, count, type, collective.attrs.root, comm_,
                              stream_);
    }
  }

  Stream kernels_;
  Stream stream_ = nullptr;
  nccl::Comm* comm_ = nullptr;
  std::vector<Slot> slots_;
};

bool has_collectives(const Plan& plan) {
  return std::ranges::any_of(plan.program.steps, [](const Step& step) {
    return is_collective(step) ||
           std::ranges::any_of(step.bodies, [](const auto& body) { return has_collectives(*body); });
  });
}

}  // namespace

Launch prepare_collective(const Step& step, const Target& target) {
  Collective collective = collective_of(step);
  collective.is_on_gpu = !step.inputs.empty();
  const bool moves_data = !step.inputs.empty() && collective.input.bytes() > 0;
  auto& collectives = target.gpu.service<Collectives>();
  if (collective.op == Op::await) {
    if (!moves_data) return {};
    return {.queue = [&collectives](const Call& call) { collectives.await(call.at(1)); },
            .is_capturable = false};
  }
  const auto start = [&gpu = target.gpu, &collectives, collective, moves_data](const Call& call) {
    if (collective.op == Op::barrier) gpu.synchronize();
    // NCCL hangs on calls that differ, so the hosts compare theirs first, while the GPU works through its
    // queue.
    communicator().run(collective, nullptr, nullptr);
    if (moves_data) collectives.start(collective, call.at(0), call.at(1));
  };
  return {.queue = start, .is_capturable = false};
}

void let_go_of_collectives(Gpu& gpu, const Plan& plan) noexcept {
  if (has_collectives(plan)) gpu.service<Collectives>().await_all();
}

}  // namespace weft::detail::cuda
