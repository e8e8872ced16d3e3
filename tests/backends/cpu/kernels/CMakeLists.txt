weft_add_tests(cpu_kernel_tests
  attention_test.cpp
  matmul_test.cpp
  rows_test.cpp
)
# The expected values come from plain loops in the tests, which are slow unoptimised.
target_compile_options(cpu_kernel_tests PRIVATE -O1)
