weft_add_tests(optim_tests
  hyper_test.cpp
  optimizer_test.cpp
  peers_test.cpp
  pieces_test.cpp
  second_order_test.cpp
)
set_source_files_properties(peers_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_PEER_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/peers.safetensors")
set_source_files_properties(second_order_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_SECOND_ORDER_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/second_order.safetensors")
