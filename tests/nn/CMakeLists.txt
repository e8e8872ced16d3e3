weft_add_tests(nn_tests
  any_test.cpp
  attention_test.cpp
  autocast_test.cpp
  dropout_test.cpp
  embedding_test.cpp
  gpt_test.cpp
  half_weights_test.cpp
  initializers_test.cpp
  key_value_cache_test.cpp
  linear_test.cpp
  lora_test.cpp
  losses_test.cpp
  normalization_test.cpp
  pytorch_case.cpp
  recurrent_test.cpp
  rotary_test.cpp
  sequential_test.cpp
)
set_source_files_properties(pytorch_case.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_PYTORCH_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# An executable of its own, because it replaces operator new.
weft_add_tests(allocation_tests allocations_test.cpp counting_new.cpp)
