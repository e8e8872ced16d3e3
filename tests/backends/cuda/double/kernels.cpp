#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "backends/cuda/double/compilers.h"
#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/stream.h"

// The double's NVRTC compiles nothing: its cubin is the device library's name and the kernels' text.
// A kernel is compiled when the first of those that have been launched is about to run.
namespace weft::test::gpu {
namespace {

constexpr size_t kMostParameterBytes = 32'764;
constexpr std::string_view kNamespace = "\nnamespace ";
constexpr std::string_view kAfterName = "_code {\n";

struct Kernel {
  KernelText text;
  size_t parameter_bytes = 0;
  size_t most_threads = 0;
  HostKernel compiled;
};

struct Kernels {
  Handles<nvrtcProgram, std::string> programs{"program"};
  /// Each is the caller's own image, which the driver reads only when it needs a kernel.
  Handles<cudaLibrary_t, const char*> libraries{"library"};
  Handles<cudaKernel_t, Kernel*> functions{"kernel"};
  std::map<std::string, Kernel> by_name;
  std::set<Kernel*> waiting;
};

Kernels& kernels = lasting<Kernels>();

/// Where the first kernel after `position` starts, or the end.
size_t next_kernel(std::string_view source, size_t position) {
  const size_t name_end = source.find(kAfterName, position);
  return name_end == std::string_view::npos ? source.size() : source.rfind(kNamespace, name_end) + 1;
}

size_t number_after(const std::string& code, std::string_view mark) {
  const size_t position = code.find(mark);
  require(position != std::string::npos, "the kernel's code lacks \"", mark, '"');
  return std::stoul(code.substr(position + mark.size(), 10));
}

Kernel find_kernel(std::string_view image, const std::string& name) {
  const std::string opening = detail::concat(kNamespace, name, kAfterName);
  const size_t before = image.find(opening);
  require(before != std::string_view::npos, "the library has no kernel named ", name);
  const std::string code(image.substr(before + 1, next_kernel(image, before + opening.size()) - before - 1));
  return {.text = {std::string(image.substr(0, image.find('\n'))), name, code},
          .parameter_bytes = number_after(code, "sizeof(Kernel) == "),
          .most_threads = number_after(code, "__launch_bounds__(")};
}

void compile_waiting() {
  const std::set<Kernel*> waiting = std::exchange(kernels.waiting, {});
  std::vector<KernelText> texts;
  texts.reserve(waiting.size());
  for (const Kernel* kernel : waiting) texts.push_back(kernel->text);
  const std::vector<HostKernel> compiled = compile_for_host(texts);
  auto next = compiled.begin();
  for (Kernel* kernel : waiting) kernel->compiled = *next++;
}

cudaError_t launch(const void* function, dim3 grid, dim3 block, void** parameters, size_t shared_bytes,
                   cudaStream_t stream) {
  Kernel& kernel = *kernels.functions[static_cast<cudaKernel_t>(const_cast<void*>(function))];
  require(std::min({grid.x, grid.y, grid.z}) > 0 && grid.x <= unsigned{std::numeric_limits<int32_t>::max()} &&
              std::max(grid.y, grid.z) <= 65'535,
          "there can be no grid of ", grid.x, " by ", grid.y, " by ", grid.z, " blocks");
  require(block.x > 0 && block.x <= std::min<size_t>(kernel.most_threads, kMostBlockThreads), "a block of ",
          block.x, " threads is outside the kernel's bounds");
  require(block.y == 1 && block.z == 1 && shared_bytes == 0,
          "the double has only blocks along x, and only static shared memory");
  require(kernel.parameter_bytes <= kMostParameterBytes, "the kernel's parameters are too large");

  const auto* const first = static_cast<const std::byte*>(parameters[0]);
  if (kernel.compiled.run_thread == nullptr) kernels.waiting.insert(&kernel);
  enqueue(stream, kernel.text.name,
          [&kernel, grid, block, arguments = std::vector(first, first + kernel.parameter_bytes)] {
            if (kernels.waiting.contains(&kernel)) compile_waiting();
            require(kernel.compiled.run_thread != nullptr, "its batch did not compile");
            run_grid(kernel.compiled, grid, block.x, arguments.data());
          });
  return cudaSuccess;
}

void add_nvrtc(Vendor& table) {
  // No real compiler has this version, so no cache can mistake these cubins for real ones.
  table.nvrtcVersion = [](int* major, int* minor) {
    *major = *minor = 0;
    return NVRTC_SUCCESS;
  };
  table.nvrtcCreateProgram = [](nvrtcProgram* program, const char* text, auto... /*name and headers*/) {
    const std::string_view source = text;
    const size_t first = next_kernel(source, 0);
    *program = kernels.programs.add(
        detail::concat(store_library(source.substr(0, first)), '\n', source.substr(first)));
    return NVRTC_SUCCESS;
  };
  table.nvrtcCompileProgram = [](nvrtcProgram program, auto... /*options*/) {
    kernels.programs[program];
    return NVRTC_SUCCESS;
  };
  table.nvrtcGetProgramLogSize = [](nvrtcProgram /*program*/, size_t* size) {
    *size = 1;
    return NVRTC_SUCCESS;
  };
  table.nvrtcGetProgramLog = [](nvrtcProgram /*program*/, char* log) {
    *log = '\0';
    return NVRTC_SUCCESS;
  };
  table.nvrtcGetCUBINSize = [](nvrtcProgram program, size_t* size) {
    *size = kernels.programs[program].size() + 1;
    return NVRTC_SUCCESS;
  };
  table.nvrtcGetCUBIN = [](nvrtcProgram program, char* cubin) {
    std::memcpy(cubin, kernels.programs[program].c_str(), kernels.programs[program].size() + 1);
    return NVRTC_SUCCESS;
  };
  table.nvrtcDestroyProgram = [](nvrtcProgram* program) {
    kernels.programs.remove(std::exchange(*program, nullptr));
    return NVRTC_SUCCESS;
  };
}

}  // namespace

std::vector<KernelText> loaded_kernels() {
  std::vector<KernelText> texts;
  texts.reserve(kernels.by_name.size());
  for (const auto& [name, kernel] : kernels.by_name) texts.push_back(kernel.text);
  return texts;
}

void add_kernels(Vendor& table) {
  add_nvrtc(table);
  table.cudaLibraryLoadData = [](cudaLibrary_t* library, const void* image, auto... /*options*/) {
    require_no_capture();
    *library = kernels.libraries.add(static_cast<const char*>(image));
    return cudaSuccess;
  };
  table.cudaLibraryGetKernel = [](cudaKernel_t* function, cudaLibrary_t library, const char* name) {
    const auto entry = kernels.by_name.try_emplace(name, find_kernel(kernels.libraries[library], name)).first;
    *function = kernels.functions.add(&entry->second);
    return cudaSuccess;
  };
  table.cudaLaunchKernel = launch;
}

}  // namespace weft::test::gpu
