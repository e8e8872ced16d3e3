weft_add_tests(io_tests
  safetensors_errors_test.cpp
  safetensors_models_test.cpp
  safetensors_test.cpp
)

# Found from the executable: a path compiled into it would keep ccache from hitting in another clone.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
