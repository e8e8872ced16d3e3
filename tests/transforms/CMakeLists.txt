# These run on the GPU too.
weft_add_test_library(control_flow_tests OBJECT
  branch_test.cpp
  debugging_test.cpp
  scan_test.cpp
)

weft_add_tests(transforms_tests
  derivatives_test.cpp
  nesting_test.cpp
  remat_test.cpp
  vmap_test.cpp
)
target_link_libraries(transforms_tests PRIVATE control_flow_tests)
