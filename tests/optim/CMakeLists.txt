weft_add_tests(optim_tests
  optimizer_test.cpp
  rules_test.cpp
)
