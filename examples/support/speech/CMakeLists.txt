# The data and the results of the example that transcribes speech.
add_library(speech_support STATIC
  clip_encoder.cpp
  clips.cpp
  spoken_words.cpp
)
target_include_directories(speech_support SYSTEM PRIVATE ${WEFT_UTF8PROC_INCLUDE_DIR})
target_link_libraries(speech_support
  PUBLIC example_support weft::audio weft::pretrained weft::tokenizers
  PRIVATE ${WEFT_UTF8PROC_LIBRARY}
)
weft_enable_warnings(speech_support)
