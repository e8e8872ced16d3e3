weft_add_tests(data_tests
  loader_test.cpp
)
