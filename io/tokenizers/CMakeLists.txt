option(WEFT_BUILD_TOKENIZERS "Build weft::tokenizers, if weft::hub, utf8proc and PCRE2 are there" ON)
if(NOT WEFT_BUILD_TOKENIZERS)
  return()
endif()

# Not every distribution ships CMake configurations for these two.
find_path(WEFT_UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(WEFT_UTF8PROC_LIBRARY utf8proc)
find_path(WEFT_PCRE2_INCLUDE_DIR pcre2.h)
find_library(WEFT_PCRE2_LIBRARY pcre2-8)
if(NOT TARGET weft::hub OR NOT WEFT_UTF8PROC_INCLUDE_DIR OR NOT WEFT_UTF8PROC_LIBRARY
   OR NOT WEFT_PCRE2_INCLUDE_DIR OR NOT WEFT_PCRE2_LIBRARY)
  message(STATUS "Leaving out weft::tokenizers: it needs weft::hub, utf8proc and PCRE2")
  return()
endif()

add_library(weft_tokenizers SHARED
  added_tokens.cpp
  byte_alphabet.cpp
  byte_pairs.cpp
  character_sets.cpp
  decoder.cpp
  frame.cpp
  json.cpp
  load.cpp
  normalizer.cpp
  pad.cpp
  pipeline.cpp
  pre_tokenizer.cpp
  regex.cpp
  save.cpp
  settings.cpp
  tokenizer.cpp
  unicode.cpp
  vocabulary_files.cpp
  word_piece.cpp
)
add_library(weft::tokenizers ALIAS weft_tokenizers)
target_include_directories(weft_tokenizers SYSTEM PRIVATE ${WEFT_UTF8PROC_INCLUDE_DIR} ${WEFT_PCRE2_INCLUDE_DIR})
target_link_libraries(weft_tokenizers
  PUBLIC weft::hub
  PRIVATE nlohmann_json::nlohmann_json ${WEFT_UTF8PROC_LIBRARY} ${WEFT_PCRE2_LIBRARY}
)
target_compile_options(weft_tokenizers PRIVATE -fno-semantic-interposition)
weft_enable_warnings(weft_tokenizers)
