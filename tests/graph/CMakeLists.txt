weft_add_tests(graph_tests
  abstract_test.cpp
  check_captures_test.cpp
  design_test.cpp
  for_each_test.cpp
  retrace_test.cpp
  summary_test.cpp
)
