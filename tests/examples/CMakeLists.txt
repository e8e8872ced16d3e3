find_package(nlohmann_json CONFIG REQUIRED)

weft_add_tests(example_tests
  bench_test.cpp
  program.cpp
  support_test.cpp
  training_test.cpp
  transformer_test.cpp
)
target_link_libraries(example_tests PRIVATE example_support nlohmann_json::nlohmann_json)
target_compile_definitions(example_tests PRIVATE
  WEFT_BENCH="$<TARGET_FILE:bench>"
  WEFT_TRANSFORMER="$<TARGET_FILE:transformer>"
)
add_dependencies(example_tests bench transformer)
