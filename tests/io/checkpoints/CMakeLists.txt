weft_add_tests(checkpoint_tests
  file_test.cpp
  folder_test.cpp
  released_test.cpp
  resume_test.cpp
)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
