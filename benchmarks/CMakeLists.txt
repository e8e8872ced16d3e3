add_executable(bench
  bert.cpp
  decoder.cpp
  harness.cpp
  main.cpp
  mlp.cpp
)
target_link_libraries(bench PRIVATE example_support)
target_compile_definitions(bench PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_enable_warnings(bench)
