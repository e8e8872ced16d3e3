# Defines weft_cuda_libraries if the CUDA toolkit and cuDNN are found. The driver, libcuda, is not among them:
# a program linked to it cannot start without a GPU.
option(WEFT_CUDA "Build the CUDA back end if the toolkit and cuDNN are found" ON)
set(WEFT_CUDNN_ROOT "" CACHE PATH "The folder that holds cuDNN's include and lib, if it is not the toolkit's")
if(NOT WEFT_CUDA)
  return()
endif()

find_package(CUDAToolkit 13 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA back end: the CUDA toolkit, version 13 or later, was not found")
  return()
endif()

find_path(WEFT_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${WEFT_CUDNN_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS})
# Python's packages have only the name with the version.
find_library(WEFT_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NAMES_PER_DIR
  HINTS ${WEFT_CUDNN_ROOT}/lib ${CUDAToolkit_LIBRARY_DIR})
if(NOT WEFT_CUDNN_INCLUDE_DIR OR NOT WEFT_CUDNN_LIBRARY)
  message(STATUS "No CUDA back end: cuDNN 9 was not found; set WEFT_CUDNN_ROOT")
  return()
endif()

message(STATUS "CUDA back end: toolkit ${CUDAToolkit_VERSION}, ${WEFT_CUDNN_LIBRARY}")
add_library(weft_cuda_libraries INTERFACE)
target_include_directories(weft_cuda_libraries SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${WEFT_CUDNN_INCLUDE_DIR})
# By path, as CMake's target for NVRTC brings the driver with it.
target_link_libraries(weft_cuda_libraries INTERFACE
  ${CUDA_cudart_LIBRARY} ${CUDA_nvrtc_LIBRARY} ${CUDA_cublas_LIBRARY} ${CUDA_cublasLt_LIBRARY}
  ${CUDA_cusolver_LIBRARY} ${WEFT_CUDNN_LIBRARY})
