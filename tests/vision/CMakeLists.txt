weft_add_tests(vision_tests
  ../nn/pytorch_case.cpp
  batch_norm_test.cpp
  convolution_test.cpp
  memory_limit_test.cpp
  pooling_test.cpp
  pytorch_test.cpp
  unet_test.cpp
)
set_source_files_properties(../nn/pytorch_case.cpp pytorch_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_PYTORCH_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
