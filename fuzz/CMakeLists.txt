# Only the parsers are compiled here, with sanitizers and coverage. They are linked ahead of a finished build of
# the libraries, which supplies the rest: the whole of Weft would take several times as long to build and to run.
# WEFT_FUZZ_LIBRARIES is the folder of that build.

set(parsers
  io/checkpoint.cpp
  io/detail/checkpoint_file.cpp
  io/detail/checkpoint_load.cpp
  io/detail/delimited_text.cpp
  io/detail/json_lines.cpp
  io/detail/labels.cpp
  io/detail/safetensors_file.cpp
  io/detail/safetensors_header.cpp
  io/detail/stored_array.cpp
  io/detail/table_header.cpp
  io/detail/text_encoding.cpp
  io/idx.cpp
  io/json/parse.cpp
  io/labelled_text.cpp
  io/npy.cpp
  io/safetensors.cpp
  io/table.cpp
  models/pretrained/bert_files.cpp
  models/pretrained/config_file.cpp
  models/pretrained/gpt2.cpp
  models/pretrained/loading.cpp
  models/pretrained/mapped_weights.cpp
  models/whisper/files.cpp
  models/whisper/prompt.cpp
)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB tokenizers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/io/tokenizers/*.cpp)

add_library(parsers STATIC ${parsers} ${tokenizers} support.cpp)
target_include_directories(parsers PUBLIC ${WEFT_INCLUDE_PREFIX})
target_compile_definitions(parsers PUBLIC _GLIBCXX_ASSERTIONS)
target_compile_options(parsers PUBLIC -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(parsers PUBLIC -fsanitize=fuzzer,address,undefined)

find_path(WEFT_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(parsers SYSTEM PUBLIC ${WEFT_JSON_INCLUDE_DIR})
foreach(name weft_pretrained weft_hub weft utf8proc pcre2-8 z)
  find_library(WEFT_FUZZ_${name} ${name} HINTS ${WEFT_FUZZ_LIBRARIES} PATH_SUFFIXES io/hub models/pretrained REQUIRED)
  target_link_libraries(parsers PUBLIC ${WEFT_FUZZ_${name}})
endforeach()

foreach(name checkpoint idx model_config npy safetensors table tokenizer)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE parsers)
endforeach()
