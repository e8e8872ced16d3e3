weft_add_tests(cpu_image_tests
  convolution_test.cpp
)
# The expected values come from plain loops in the tests, which are slow unoptimised.
target_compile_options(cpu_image_tests PRIVATE -O1)
