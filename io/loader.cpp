#include <weft/core/ops/creation.h>
#include <weft/io/detail/prefetcher.h>
#include <weft/io/loader.h>

namespace weft::detail {
namespace {

/// Reading the position then never waits for a GPU.
Tensor host_integer(int64_t value) {
  const DeviceScope host(Device::cpu());
  return tensor<int64_t>({value}, {});
}

}  // namespace

BatchStream::BatchStream(ErasedDataset dataset, const io::LoaderOptions& options)
    : BatchStream(
          {.seed = io::LoaderState(host_integer(static_cast<int64_t>(options.seed))),
           .epoch = io::LoaderState(host_integer(0)),
           .batch = io::LoaderState(host_integer(0))},
          std::make_unique<Prefetcher>(std::make_shared<const BatchMaker>(std::move(dataset), options)),
          default_device()) {}

BatchStream::BatchStream(Variables variables, std::unique_ptr<Prefetcher> prefetcher, Device device)
    : variables_(std::move(variables)), prefetcher_(std::move(prefetcher)), device_(device) {}

BatchStream::BatchStream(BatchStream&& other) noexcept = default;
BatchStream& BatchStream::operator=(BatchStream&& other) noexcept = default;
BatchStream::~BatchStream() = default;

ErasedBatch BatchStream::next() {
  const LoaderPosition position{.seed = static_cast<uint64_t>(variables_.seed.value().item<int64_t>()),
                                .epoch = epoch(),
                                .batch = batch()};
  if (position.epoch < 0 || position.batch < 0 || position.batch >= batches_per_epoch()) {
    fail("Loader: the position that was loaded is batch ", position.batch, " of epoch ", position.epoch,
         ", but an epoch has ", batches_per_epoch(),
         " batches; use the data and batch size that it was saved with, or call seek");
  }
  ErasedBatch made = prefetcher_->take(position);
  for (Tensor& tensor : made.tensors) tensor = to(tensor, device_);
  const LoaderPosition following = position.next(batches_per_epoch());
  seek(following.epoch, following.batch);
  return made;
}

int64_t BatchStream::batches_per_epoch() const {
  if (!prefetcher_) fail("Loader: this loader was moved from");
  return prefetcher_->maker()->batches_per_epoch();
}

int64_t BatchStream::epoch() const { return variables_.epoch.value().item<int64_t>(); }

int64_t BatchStream::batch() const { return variables_.batch.value().item<int64_t>(); }

void BatchStream::seek(int64_t epoch, int64_t batch) {
  if (epoch < 0 || batch < 0 || batch >= batches_per_epoch()) {
    fail("Loader: cannot seek to batch ", batch, " of epoch ", epoch,
         "; both count from 0, and an epoch has ", batches_per_epoch(), " batches");
  }
  variables_.epoch.assign(host_integer(epoch));
  variables_.batch.assign(host_integer(batch));
}

void BatchStream::walk(Visitor& visitor, const Path& path) const { detail::walk(variables_, visitor, path); }

BatchStream BatchStream::rebuild(Rebuilder& rebuilder) const {
  Variables copies = detail::rebuild(variables_, rebuilder);
  return {std::move(copies), std::make_unique<Prefetcher>(prefetcher_->maker()), device_};
}

}  // namespace weft::detail
