if(NOT TARGET weft::audio)
  return()
endif()

weft_add_tests(speech_tests
  audio_test.cpp
  features_test.cpp
)
target_link_libraries(speech_tests PRIVATE weft::audio)

if(TARGET whisper)
  find_package(nlohmann_json CONFIG REQUIRED)
  target_sources(speech_tests PRIVATE example_test.cpp whisper_test.cpp)
  target_link_libraries(speech_tests PRIVATE speech_support program_harness nlohmann_json::nlohmann_json)
  set_source_files_properties(example_test.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_WHISPER="$<TARGET_FILE:whisper>")
  add_dependencies(speech_tests whisper)
endif()

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
