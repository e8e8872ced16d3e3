if(NOT TARGET weft_cuda)
  return()
endif()

# What runs both on a real GPU and on its double.
weft_add_test_library(gpu_tests OBJECT
  on_gpu.cpp
  ops_test.cpp
  random_programs_test.cpp
  replay_test.cpp
  sizes_test.cpp
  small_gpt.cpp
  training_test.cpp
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
