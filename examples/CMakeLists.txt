find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# Flags, files and reports, so that an example holds only its model and its training loop.
add_library(example_support STATIC
  support/byte_gpt.cpp
  support/command_line.cpp
  support/corpus.cpp
  support/csv_file.cpp
  support/example.cpp
  support/json_line.cpp
  support/metrics_file.cpp
  support/named_optimizer.cpp
  support/stop_signals.cpp
  support/text_file.cpp
  support/training.cpp
  support/vocabulary.cpp
)
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC weft::weft PRIVATE weft::mpi CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(support/text_file.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# These run once, and optimising CLI11 and nlohmann_json would double the time that they take to compile.
set_source_files_properties(support/command_line.cpp support/json_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
weft_enable_warnings(example_support)

# The benchmarks and the GPU's tests, which share the library above, build with GCC 12 too.
include(CheckIncludeFileCXX)
check_include_file_cxx(format WEFT_HAS_STD_FORMAT)
if(NOT WEFT_HAS_STD_FORMAT)
  message(STATUS "Leaving out the examples: they need <format>, which GCC has from version 13")
  return()
endif()
target_sources(example_support PRIVATE support/loss_curve.cpp)

foreach(example custom_optimizer optimizers transformer)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE example_support)
  weft_enable_warnings(${example})
endforeach()

if(TARGET weft::images)
  add_subdirectory(support/images)
  foreach(example classifier unet)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE image_support)
    weft_enable_warnings(${example})
  endforeach()
endif()

if(TARGET weft::pretrained AND TARGET weft::tokenizers)
  add_executable(gpt2 gpt2.cpp)
  target_link_libraries(gpt2 PRIVATE example_support weft::pretrained weft::tokenizers)
  weft_enable_warnings(gpt2)

  add_subdirectory(support/text)
  add_executable(bert bert.cpp)
  target_link_libraries(bert PRIVATE text_support weft::pretrained)
  weft_enable_warnings(bert)
endif()

if(TARGET weft::pretrained AND TARGET weft::tokenizers AND TARGET weft::audio)
  add_subdirectory(support/speech)
  add_executable(whisper whisper.cpp)
  target_link_libraries(whisper PRIVATE speech_support)
  weft_enable_warnings(whisper)
endif()
