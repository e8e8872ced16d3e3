weft_add_tests(cpu_image_tests
  convolution_test.cpp
  many_sizes_test.cpp
  pooling_and_norm_test.cpp
)
# The expected values come from plain loops in the tests, which are slow unoptimised.
set_source_files_properties(convolution_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
