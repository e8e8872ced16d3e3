if(NOT TARGET weft::tokenizers)
  return()
endif()

weft_add_tests(tokenizer_tests
  encode_test.cpp
  files_test.cpp
  transformers_test.cpp
)
find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(tokenizer_tests PRIVATE weft::tokenizers nlohmann_json::nlohmann_json)

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
