find_package(CLI11 CONFIG REQUIRED)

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
# These run once, and optimising CLI11 and nlohmann_json would double the time that they take to compile.
set_source_files_properties(support/command_line.cpp support/json_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
weft_enable_warnings(example_support)

# The default text is found from the program's own folder, here as in an installed copy.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/doc/weft)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/docs ${PROJECT_BINARY_DIR}/share/doc/weft/docs SYMBOLIC)

# The benchmarks and the GPU's tests, which share example_support, build with GCC 12 too.
include(CheckIncludeFileCXX)
check_include_file_cxx(format WEFT_HAS_STD_FORMAT)
if(NOT WEFT_HAS_STD_FORMAT)
  message(STATUS "Leaving out the examples: they need <format>, which GCC has from version 13")
  return()
endif()
target_sources(example_support PRIVATE support/loss_curve.cpp)

# Builds NAME.cpp, with the libraries that follow, as weft-NAME: `bert` or `unet` would clash in a bin folder.
function(weft_add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME weft-${name})
  weft_enable_warnings(${name})
  set_property(GLOBAL APPEND PROPERTY WEFT_EXAMPLES ${name})
endfunction()

weft_add_example(custom_optimizer example_support)
weft_add_example(optimizers example_support)
weft_add_example(transformer example_support)

if(TARGET weft::images)
  add_subdirectory(support/images)
  weft_add_example(classifier image_support)
  weft_add_example(unet image_support)
endif()

if(TARGET weft::pretrained AND TARGET weft::tokenizers)
  add_subdirectory(support/text)
  weft_add_example(bert text_support weft::pretrained)
  weft_add_example(gpt2 example_support weft::pretrained weft::tokenizers)
endif()

if(TARGET weft::pretrained AND TARGET weft::tokenizers AND TARGET weft::audio)
  add_subdirectory(support/speech)
  weft_add_example(whisper speech_support)
endif()
