#include "backends/cuda/double/compilers.h"

#include <weft/backends/cuda/disk_cache.h>
#include <weft/backends/cuda/nvrtc.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>
#include <weft/core/function_ref.h>

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using detail::cuda::fingerprint;

/// Enough to pay for starting the compiler, and few enough that processes see each other's work in time.
constexpr size_t kMostKernelsAtOnce = 64;

/// The sanitizer only adds the calls that grid.cpp answers: its own library is left out.
constexpr std::string_view kHostCommand =
    "'" WEFT_HOST_COMPILER
    "' -x c++ -std=c++20 -O0 -w -pipe -ffp-contract=off -fno-exceptions -fno-asynchronous-unwind-tables"
    " -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -fvisibility=hidden -fPIC -shared "
    "-nostdlib -s";

std::string contents_of(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return std::move(contents).str();
}

fs::path library_path(const std::string& library) {
  return fs::path(WEFT_DOUBLE_CACHE) / library / "library.cuh";
}

fs::path scratch_path(std::string_view name) {
  return fs::path(WEFT_DOUBLE_CACHE) / concat(getpid(), '-', name);
}

/// Where a compiler with these settings leaves its result for a kernel, whose name stands for its code.
fs::path result_path(const KernelText& kernel, const std::string& settings) {
  return fs::path(WEFT_DOUBLE_CACHE) / kernel.library / settings / kernel.name;
}

/// Gives each kernel that has no result a link to the file that `compile` makes of its batch.
void compile_missing(
    std::span<const KernelText> kernels, const std::string& settings,
    detail::FunctionRef<void(std::span<const KernelText> batch, const fs::path& result)> compile) {
  std::vector<KernelText> batch;
  const auto flush = [&] {
    if (batch.empty()) return;
    const fs::path result = scratch_path("result");
    fs::remove(result);
    compile(batch, result);
    fs::create_directories(result_path(batch.front(), settings).parent_path());
    std::error_code another_process_was_first;
    for (const KernelText& kernel : std::exchange(batch, {}))
      fs::create_hard_link(result, result_path(kernel, settings), another_process_was_first);
    fs::remove(result);
  };
  for (const KernelText& kernel : kernels) {
    if (fs::exists(result_path(kernel, settings))) continue;
    if (batch.size() == kMostKernelsAtOnce || (!batch.empty() && batch.front().library != kernel.library))
      flush();
    batch.push_back(kernel);
  }
  flush();
}

std::string source_of(std::span<const KernelText> batch) {
  std::string source = contents_of(library_path(batch.front().library));
  for (const KernelText& kernel : batch) source += concat("#line 1 \"", kernel.name, "\"\n", kernel.code);
  return source;
}

const std::string& prelude() {
  static const std::string text = contents_of(WEFT_DOUBLE_PRELUDE);
  return text;
}

void run_host_compiler(std::span<const KernelText> batch, const fs::path& result) {
  std::string source = prelude() + source_of(batch);
  for (const KernelText& kernel : batch) {
    source +=
        concat("extern \"C\" [[gnu::visibility(\"default\")]] WEFT_UNCHECKED void ", kernel.name, "_thread(",
               kernel.name, "_code::Kernel* arguments) { ", kernel.name, "(*arguments); }\n");
  }
  const fs::path input = scratch_path("source");
  const fs::path log = scratch_path("log");
  std::ofstream(input) << source;
  const std::string command =
      concat(kHostCommand, " '", input.string(), "' -o '", result.string(), "' 2>'", log.string(), '\'');
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  const std::string message = contents_of(log);
  fs::remove(input);
  fs::remove(log);
  require(status == 0, "the host's compiler failed:\n", message.substr(0, 4000));
}

HostKernel load(const fs::path& path, const std::string& name) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) break_rule(dlerror());
  const auto* const shared = static_cast<const std::byte* const*>(dlsym(library, "weft_shared_memory"));
  return {reinterpret_cast<decltype(HostKernel::run_thread)>(dlsym(library, (name + "_thread").c_str())),
          {shared[0], shared[1]}};
}

/// While it lives, the back end's table holds the vendors' own functions.
class WithoutDouble {
 public:
  WithoutDouble() = default;
  WithoutDouble(const WithoutDouble&) = delete;
  WithoutDouble& operator=(const WithoutDouble&) = delete;
  ~WithoutDouble() { detail::cuda::vendor() = double_; }

 private:
  detail::cuda::Vendor double_ = std::exchange(detail::cuda::vendor(), {});
};

}  // namespace

void use_own_cache() { setenv("WEFT_CACHE_DIR", WEFT_DOUBLE_CACHE, 1); }

std::string store_library(std::string_view text) {
  std::string name = fingerprint(text);
  if (!fs::exists(library_path(name))) {
    fs::create_directories(library_path(name).parent_path());
    std::ofstream(scratch_path("library")) << text;
    fs::rename(scratch_path("library"), library_path(name));
  }
  return name;
}

std::vector<HostKernel> compile_for_host(std::span<const KernelText> kernels) {
  static const std::string settings = "host-" + fingerprint(concat(kHostCommand, prelude()));
  compile_missing(kernels, settings, &run_host_compiler);
  std::vector<HostKernel> loaded;
  for (const KernelText& kernel : kernels) loaded.push_back(load(result_path(kernel, settings), kernel.name));
  return loaded;
}

std::string nvrtc_errors(std::span<const KernelText> kernels) {
  const WithoutDouble real;
  try {
    for (const int architecture : {80, 90}) {
      const std::string settings = "nvrtc-" + fingerprint(detail::cuda::compiler_settings(architecture));
      compile_missing(kernels, settings, [&](std::span<const KernelText> batch, const fs::path& result) {
        // Only that there was a cubin matters.
        std::ofstream(result) << detail::cuda::compile_to_cubin(source_of(batch), architecture).size();
      });
    }
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace weft::test::gpu
