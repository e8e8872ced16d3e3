if(NOT TARGET weft::pretrained)
  return()
endif()

find_package(nlohmann_json CONFIG REQUIRED)

weft_add_tests(pretrained_tests
  bert_test.cpp
  generation_test.cpp
  gpt2_test.cpp
  loading_test.cpp
  lora_test.cpp
  real_models_test.cpp
  saving_test.cpp
)
target_link_libraries(pretrained_tests PRIVATE weft::pretrained nlohmann_json::nlohmann_json)

if(TARGET gpt2)
  target_sources(pretrained_tests PRIVATE example_test.cpp)
  target_link_libraries(pretrained_tests PRIVATE program_harness)
  set_source_files_properties(example_test.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_GPT2="$<TARGET_FILE:gpt2>")
  add_dependencies(pretrained_tests gpt2)
endif()

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
