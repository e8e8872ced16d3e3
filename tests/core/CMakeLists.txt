weft_add_test_library(test_harness STATIC
  execution.cpp
  image_cases.cpp
  linalg_cases.cpp
  op_cases.cpp
  random_program.cpp
  random_program_generator.cpp
  random_program_trials.cpp
  transform_cases.cpp
  trials.cpp
)
weft_add_test_library(test_on_cpu STATIC on_cpu.cpp)

# These run on the GPU too.
weft_add_test_library(op_tests OBJECT
  composite_test.cpp
  elementwise_test.cpp
  matmul_test.cpp
  movement_test.cpp
  reduction_test.cpp
)

weft_add_tests(core_tests
  accuracy_test.cpp
  backend_test.cpp
  error_test.cpp
  gradient_test.cpp
  random_program_test.cpp
  random_test.cpp
  tensor_test.cpp
  transform_rules_test.cpp
)
target_link_libraries(core_tests PRIVATE op_tests)
