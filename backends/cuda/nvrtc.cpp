#include <weft/backends/cuda/nvrtc.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <memory>
#include <vector>

namespace weft::detail::cuda {
namespace {

std::vector<std::string> options_for(int architecture) {
  // Without contraction, a fused loop gives the same bits as on the CPU.
  return {concat("--gpu-architecture=sm_", architecture), "--std=c++20", "--fmad=false", "--minimal",
          "--device-as-default-execution-space"};
}

}  // namespace

std::string compiler_settings(int architecture) {
  int major = 0;
  int minor = 0;
  WEFT_CUDA_CALL(nvrtcVersion, &major, &minor);
  return concat("nvrtc ", major, '.', minor, ' ', join(options_for(architecture), " "));
}

std::string compile_to_cubin(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  WEFT_CUDA_CALL(nvrtcCreateProgram, &program, source.c_str(), "weft.cu", 0, nullptr, nullptr);
  const std::unique_ptr<nvrtcProgram, decltype(Vendor::nvrtcDestroyProgram)> destroyer(
      &program, vendor().nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> texts;
  texts.reserve(options.size());
  for (const std::string& option : options) texts.push_back(option.c_str());
  const nvrtcResult status =
      vendor().nvrtcCompileProgram(program, static_cast<int>(texts.size()), texts.data());

  size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    WEFT_CUDA_CALL(nvrtcGetProgramLogSize, program, &size);
    std::string log(size, '\0');
    WEFT_CUDA_CALL(nvrtcGetProgramLog, program, log.data());
    fail("cuda: ", compiler_settings(architecture), " failed with ", nvrtcGetErrorString(status), ":\n",
         log.substr(0, log.find('\0')));
  }
  WEFT_CUDA_CALL(nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, '\0');
  WEFT_CUDA_CALL(nvrtcGetCUBIN, program, cubin.data());
  return cubin;
}

}  // namespace weft::detail::cuda
