weft_add_tests(io_tests
  dlpack_test.cpp
  safetensors_errors_test.cpp
  safetensors_models_test.cpp
  safetensors_test.cpp
)
target_include_directories(io_tests SYSTEM PRIVATE ${WEFT_DLPACK_INCLUDE_DIR})

# Found from the executable: a path compiled into it would keep ccache from hitting in another clone.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
