weft_add_tests(graph_tests
  design_test.cpp
)
