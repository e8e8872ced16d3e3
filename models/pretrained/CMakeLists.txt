option(WEFT_BUILD_PRETRAINED "Build weft::pretrained, if weft::hub is built" ON)
if(NOT WEFT_BUILD_PRETRAINED)
  return()
endif()

if(NOT TARGET weft::hub)
  message(STATUS "Leaving out weft::pretrained and the examples that use it: they need weft::hub")
  return()
endif()

add_library(weft_pretrained SHARED
  bert.cpp
  bert_files.cpp
  config_file.cpp
  generation.cpp
  gpt2.cpp
  loading.cpp
  mapped_weights.cpp
  parts.cpp
  sampling.cpp
  saving.cpp
  transformer.cpp
  weight_format.cpp
)
add_library(weft::pretrained ALIAS weft_pretrained)
target_link_libraries(weft_pretrained PUBLIC weft::weft weft::hub PRIVATE nlohmann_json::nlohmann_json)
weft_enable_warnings(weft_pretrained)
