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
weft_enable_warnings(bench)

# A program of its own, because the libraries that it needs would add to every workload's memory.
if(TARGET weft::audio AND TARGET weft::images AND TARGET weft::pretrained AND TARGET weft::tokenizers)
  add_executable(readers readers.cpp)
  target_link_libraries(readers PRIVATE weft::audio weft::images weft::pretrained weft::tokenizers ZLIB::ZLIB)
  weft_enable_warnings(readers)
endif()
