weft_add_tests(graph_tests
  abstract_test.cpp
  check_captures_test.cpp
  compiler_test.cpp
  convert_test.cpp
  design_test.cpp
  drawing_test.cpp
  filter_test.cpp
  for_each_test.cpp
  grad_test.cpp
  jit_arguments_test.cpp
  jit_captures_test.cpp
  jit_replay_test.cpp
  memory_test.cpp
  profile_test.cpp
  reflection_test.cpp
  retrace_test.cpp
  scheduling_test.cpp
  state_test.cpp
  summary_test.cpp
  ties_test.cpp
  variable_test.cpp
)
find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(graph_tests PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(compile_errors)
