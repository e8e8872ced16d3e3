# A library of its own, so that Weft starts, and runs on the CPU, wherever CUDA is missing.
include(${PROJECT_SOURCE_DIR}/cmake/CudaLibraries.cmake)
if(NOT TARGET weft_cuda_libraries)
  return()
endif()

# NVRTC is given the device code as text. Each file may use those before it.
set(device_library "")
foreach(name basics scalar_ops teams loops rows attention tiles tiled_attention indexing ordering pooling)
  file(READ device/${name}.cuh text)
  string(APPEND device_library "R\"cuda(#line 1 \"${name}.cuh\"\n${text})cuda\"\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device/${name}.cuh)
endforeach()
file(CONFIGURE OUTPUT device_library.inc CONTENT "@device_library@" @ONLY)

add_library(weft_cuda SHARED
  attention.cpp
  backend.cpp
  collectives.cpp
  control_flow.cpp
  cublas_product.cpp
  cudnn/attention_graph.cpp
  cudnn/convolution.cpp
  cudnn/descriptor.cpp
  cudnn/engines.cpp
  cudnn/fused_attention.cpp
  cudnn/graph.cpp
  cudnn/plan.cpp
  cudnn/tuning.cpp
  disk_cache.cpp
  effects.cpp
  executable.cpp
  failures.cpp
  geometry.cpp
  gpu.cpp
  graph_cache.cpp
  indexing.cpp
  kernels.cpp
  launch.cpp
  linalg.cpp
  loops/layout.cpp
  loops/loop.cpp
  loops/source.cpp
  matmul.cpp
  memory_pool.cpp
  nvrtc.cpp
  ordering.cpp
  recipe.cpp
  rows.cpp
  sequence.cpp
  solvers.cpp
  tiled_attention.cpp
  transfers.cpp
  vendor.cpp
  vision.cpp
)
target_include_directories(weft_cuda SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${WEFT_XXHASH_INCLUDE_DIR})
target_link_libraries(weft_cuda PUBLIC weft::weft weft_cuda_libraries PRIVATE ${CMAKE_DL_LIBS})
# The host's share of the work is small, and this halves the time that the library takes to build.
target_compile_options(weft_cuda PRIVATE -O1)
# Weft looks for it beside itself.
set_target_properties(weft_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>)
weft_enable_warnings(weft_cuda)
