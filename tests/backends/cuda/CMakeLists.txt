if(NOT TARGET weft_cuda)
  return()
endif()

# What runs both on a real GPU and on its double.
weft_add_test_library(gpu_tests OBJECT
  attention_test.cpp
  convolution_test.cpp
  fused_attention_test.cpp
  on_gpu.cpp
  ops_test.cpp
  random_programs_test.cpp
  replay_test.cpp
  sizes_test.cpp
  small_gpt.cpp
  training_test.cpp
  unet_test.cpp
)
target_link_libraries(gpu_tests PRIVATE example_support)

function(weft_add_gpu_tests name)
  add_executable(${name} ${ARGN})
  weft_compile_as_tests(${name})
  target_link_libraries(${name} PRIVATE gpu_tests op_tests control_flow_tests test_harness example_support)
  add_dependencies(${name} weft_cuda)
endfunction()

weft_add_gpu_tests(cuda_conformance gpu_main.cpp)
target_compile_definitions(cuda_conformance PRIVATE WEFT_SKIPPED_STATUS=77)
add_test(NAME CudaConformance COMMAND cuda_conformance --gtest_brief=1)
set_tests_properties(CudaConformance PROPERTIES SKIP_RETURN_CODE 77)

# For a host with several GPUs: scripts/launch_ranks.sh 2 nccl_conformance
weft_add_test_library(nccl_results OBJECT collectives_test.cpp on_gpu.cpp)
function(weft_add_nccl_tests name)
  add_executable(${name} ${ARGN})
  weft_compile_as_tests(${name})
  target_link_libraries(${name} PRIVATE nccl_results test_harness weft::mpi)
  add_dependencies(${name} weft_cuda)
endfunction()

weft_add_nccl_tests(nccl_conformance gpu_main.cpp)
target_compile_definitions(nccl_conformance PRIVATE WEFT_SKIPPED_STATUS=77)

# The double compiles kernels with GCC's instrumentation, and factors matrices with the CPU back end's LAPACK.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT WEFT_CPU)
  return()
endif()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  message(STATUS "Leaving out the tests on the GPU's double: it switches stacks unknown to the sanitizers")
  return()
endif()

set(double_cache ${CMAKE_CURRENT_BINARY_DIR}/kernel_cache)
add_subdirectory(double)
weft_add_gpu_tests(cuda_tests
  double/call_faults_test.cpp
  double/cudnn/faults_test.cpp
  double/kernel_faults_test.cpp
  double_main.cpp
  engines_test.cpp
  vendor_calls_test.cpp
)
target_link_libraries(cuda_tests PRIVATE gpu_double)

if(WEFT_HAS_MPI)
  weft_add_nccl_tests(nccl_tests double_main.cpp nccl_calls_test.cpp)
  target_link_libraries(nccl_tests PRIVATE gpu_double)
  weft_add_test_on_ranks(NcclOnDouble 2 nccl_tests)
endif()

# Links each of the examples in ARGN to the double, for the tests in `source` to run.
function(weft_test_examples_on_double source)
  # One level below the build folder, as the real ones are: they find their default text from there.
  set(programs ${PROJECT_BINARY_DIR}/examples_on_double)
  foreach(example ${ARGN})
    add_executable(${example}_on_double $<TARGET_OBJECTS:${example}>)
    set_target_properties(${example}_on_double PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${programs})
    weft_compile_as_tests(${example}_on_double)
    get_target_property(libraries ${example} LINK_LIBRARIES)
    target_link_libraries(${example}_on_double PRIVATE example_on_double gpu_double ${libraries})
    target_link_options(${example}_on_double PRIVATE LINKER:--wrap=main)
    add_dependencies(cuda_tests ${example}_on_double)
  endforeach()
  target_sources(cuda_tests PRIVATE ${source})
  set_property(SOURCE ${source} PROPERTY COMPILE_DEFINITIONS
    WEFT_PROGRAMS="${programs}" WEFT_TESTS="${PROJECT_SOURCE_DIR}/tests")
endfunction()

if(TARGET unet)
  weft_add_test_library(example_on_double OBJECT double/example_main.cpp)
  target_link_libraries(example_on_double PUBLIC gpu_double)
  find_package(nlohmann_json CONFIG REQUIRED)
  target_link_libraries(cuda_tests PRIVATE program_harness weft::images nlohmann_json::nlohmann_json)
  weft_test_examples_on_double(examples_test.cpp classifier custom_optimizer optimizers transformer unet)
  if(TARGET whisper)
    weft_test_examples_on_double(pretrained_examples_test.cpp bert gpt2 whisper)
  endif()
endif()

# A process for each test would spend most of its time loading the vendors' libraries and starting compilers.
set(shards 4)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME CudaOnDouble${shard} COMMAND cuda_tests --gtest_brief=1)
  set_tests_properties(CudaOnDouble${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()
