#include <weft/backends/cuda/disk_cache.h>
#include <weft/backends/cuda/kernels.h>
#include <weft/backends/cuda/nvrtc.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <sched.h>

#include <algorithm>
#include <future>
#include <limits>
#include <unordered_map>

namespace weft::detail::cuda {
namespace {

constexpr std::string_view kDeviceLibrary =
#include "device_library.inc"
    ;

constexpr int64_t kMostGridRows = 65'535;
/// Starting a compilation costs about as much as this many kernels do.
constexpr int64_t kFewestKernelsPerThread = 2;

/// Every kernel that this process has asked for. They know no sizes, so there are only so many.
class KernelStore {
 public:
  explicit KernelStore(Gpu& gpu)
      : context_(concat(compiler_settings(gpu.architecture()), ' ', fingerprint(kDeviceLibrary))) {}

  DeviceKernel& operator[](const std::string& name) { return kernels_[name]; }

  /// A kernel's name stands for its code.
  std::string disk_key(const std::string& name) const { return concat(context_, ' ', name); }

  const void* find_function(std::string cubin, const std::string& name) {
    const auto [entry, is_new] = libraries_.try_emplace(std::move(cubin), nullptr);
    // The driver loads lazily, from the key's copy of the image.
    if (entry->second == nullptr) {
      WEFT_CUDA_CALL(cudaLibraryLoadData, &entry->second, entry->first.data(), nullptr, nullptr, 0, nullptr,
                     nullptr, 0);
    }
    cudaKernel_t function = nullptr;
    WEFT_CUDA_CALL(cudaLibraryGetKernel, &function, entry->second, name.c_str());
    return function;
  }

 private:
  std::string context_;
  std::unordered_map<std::string, DeviceKernel> kernels_;
  std::unordered_map<std::string, cudaLibrary_t> libraries_;  // by cubin
};

int64_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

std::string device_type(DType dtype) { return dtype == DType::bool_ ? "u8" : to_string(dtype); }

void DeviceKernel::launch(Stream stream, Grid grid, std::span<const int64_t> arguments) const {
  if (grid.x == 0 || grid.y == 0) return;
  if (grid.x > std::numeric_limits<int32_t>::max() || grid.y > kMostGridRows)
    fail("cuda: ", name_, " needs ", grid.x, " by ", grid.y, " blocks, which is more than a grid can have");
  void* fields = const_cast<int64_t*>(arguments.data());  // only read
  WEFT_CUDA_CALL(cudaLaunchKernel, function_, dim3(grid.x, grid.y), dim3(kBlockThreads), &fields, 0, stream);
}

const DeviceKernel& KernelBatch::request(const KernelSource& source, size_t field_count) {
  const std::string code =
      concat(source.code, "static_assert(sizeof(Kernel) == ", field_count * sizeof(int64_t), ");\n");
  const std::string name = concat(source.label, '_', fingerprint(code));
  DeviceKernel& kernel = gpu_.service<KernelStore>()[name];
  if (kernel.function_ != nullptr || std::ranges::find(missing_, &kernel) != missing_.end()) return kernel;
  kernel.name_ = name;
  kernel.code_ =
      concat("namespace ", name, "_code {\n", code, "}\nextern \"C\" __global__ void __launch_bounds__(",
             kBlockThreads, ") ", name, "(const ", name, "_code::Kernel kernel) { kernel.run(); }\n");
  missing_.push_back(&kernel);
  return kernel;
}

void KernelBatch::compile() {
  if (missing_.empty()) return;
  auto& store = gpu_.service<KernelStore>();
  const auto load = [&](DeviceKernel& kernel, const std::string& cubin) {
    kernel.function_ = store.find_function(cubin, kernel.name_);
    kernel.code_ = std::string();
  };
  std::erase_if(missing_, [&](DeviceKernel* kernel) {
    if (kernel->function_ != nullptr) return true;
    const auto cubin = read_cached(store.disk_key(kernel->name_));
    if (cubin) load(*kernel, *cubin);
    return cubin.has_value();
  });

  // The cores share the batch: part p has every kernel whose position is p modulo the number of parts.
  const auto parts =
      static_cast<size_t>(std::min(usable_cores(), divide_up(std::ssize(missing_), kFewestKernelsPerThread)));
  std::vector<std::future<std::string>> cubins;
  for (size_t part = 0; part < parts; ++part) {
    std::string source(kDeviceLibrary);
    for (size_t i = part; i < missing_.size(); i += parts) source += missing_[i]->code_;
    cubins.push_back(std::async(part == 0 ? std::launch::deferred : std::launch::async, compile_to_cubin,
                                std::move(source), gpu_.architecture()));
  }
  for (size_t part = 0; part < parts; ++part) {
    const std::string cubin = cubins[part].get();
    std::vector<std::string> keys;
    for (size_t i = part; i < missing_.size(); i += parts) {
      load(*missing_[i], cubin);
      keys.push_back(store.disk_key(missing_[i]->name_));
    }
    write_cached(keys, cubin);
  }
  missing_.clear();
}

}  // namespace weft::detail::cuda
