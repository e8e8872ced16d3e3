weft_add_tests(data_tests
  arrays_test.cpp
  augment_test.cpp
  labelled_text_test.cpp
  metrics_test.cpp
  word_error_rate_test.cpp
  table_test.cpp
)

if(TARGET weft::images)
  find_package(ZLIB REQUIRED)
  target_sources(data_tests PRIVATE image_test.cpp)
  target_link_libraries(data_tests PRIVATE weft::images ZLIB::ZLIB)
endif()

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures SYMBOLIC)
