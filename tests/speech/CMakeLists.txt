if(NOT TARGET weft::audio)
  return()
endif()

weft_add_tests(speech_tests
  audio_test.cpp
  features_test.cpp
)
target_link_libraries(speech_tests PRIVATE weft::audio)

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
