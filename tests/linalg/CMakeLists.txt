weft_add_tests(linalg_tests
  ../core/execution.cpp
  linalg_test.cpp
)
