weft_add_test_library(gpu_double OBJECT
  accesses.cpp
  compilers.cpp
  cublas.cpp
  cublas_lt.cpp
  cudnn/attention_engine.cpp
  cudnn/deviceless.cpp
  cudnn/entries.cpp
  cudnn/execution.cpp
  cudnn/operations.cpp
  cudnn/record.cpp
  cudnn/tensor.cpp
  cusolver.cpp
  double.cpp
  factorizations.cpp
  fibers.cpp
  grid.cpp
  kernels.cpp
  matrix.cpp
  memory.cpp
  nccl.cpp
  rules.cpp
  stream.cpp
  tensor_cores.cpp
)
target_link_libraries(gpu_double PUBLIC weft_cuda ${WEFT_OPENBLAS_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(gpu_double SYSTEM PRIVATE ${WEFT_LAPACKE_INCLUDE_DIR})
# These run for each access or element.
set_source_files_properties(accesses.cpp cublas_lt.cpp cudnn/operations.cpp fibers.cpp grid.cpp matrix.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(compilers.cpp PROPERTIES COMPILE_DEFINITIONS
  "WEFT_HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";WEFT_DOUBLE_PRELUDE=\"${CMAKE_CURRENT_SOURCE_DIR}/prelude.cuh\";WEFT_DOUBLE_CACHE=\"${double_cache}\"")
# Kernels are loaded as libraries, and call back into the program.
target_link_options(gpu_double INTERFACE -rdynamic)
