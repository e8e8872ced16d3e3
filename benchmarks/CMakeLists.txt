add_executable(bench
  bert.cpp
  chain.cpp
  closure.cpp
  decode.cpp
  decoder.cpp
  gpt.cpp
  harness.cpp
  main.cpp
  mlp.cpp
  shapes.cpp
  small_ops.cpp
  unet.cpp
  varlen.cpp
)
target_link_libraries(bench PRIVATE example_support weft::mpi)
target_compile_definitions(bench PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_enable_warnings(bench)
