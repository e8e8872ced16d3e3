if(NOT TARGET weft::pretrained)
  return()
endif()

find_package(nlohmann_json CONFIG REQUIRED)

weft_add_tests(pretrained_tests
  bert_test.cpp
  generation_test.cpp
  gpt2_test.cpp
  loading_test.cpp
  real_models_test.cpp
  saving_test.cpp
)
target_link_libraries(pretrained_tests PRIVATE weft::pretrained nlohmann_json::nlohmann_json)

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
