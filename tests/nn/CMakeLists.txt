weft_add_tests(nn_tests
  any_test.cpp
  sequential_test.cpp
)
