# Compiles the C++ blocks of every page. extract.py says how, and what a page's author needs to know.
find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(STATUS "Without Python, the docs' code is not checked")
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page README.md ${pages})
  cmake_path(GET page STEM name)
  add_custom_command(OUTPUT ${name}.cpp
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/extract.py ${page} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp
    DEPENDS extract.py ${PROJECT_SOURCE_DIR}/${page}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  list(APPEND sources ${name}.cpp)
endforeach()

list(REMOVE_ITEM sources README.cpp tutorial.cpp)
add_library(docs_fragments OBJECT ${sources})
add_executable(docs_readme README.cpp)
add_executable(docs_tutorial tutorial.cpp)
foreach(target docs_fragments docs_readme docs_tutorial)
  weft_compile_as_tests(${target})
  # A fragment often names a result only to show what it is.
  target_compile_options(${target} PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)
  # clang-tidy is not to choose a generated file to check a header through.
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

weft_add_tests(docs_tests programs_test.cpp)
target_link_libraries(docs_tests PRIVATE program_harness)
target_compile_definitions(docs_tests PRIVATE
  WEFT_README="$<TARGET_FILE:docs_readme>"
  WEFT_TUTORIAL="$<TARGET_FILE:docs_tutorial>"
  WEFT_TUTORIAL_PAGE="${PROJECT_SOURCE_DIR}/docs/tutorial.md"
)
add_dependencies(docs_tests docs_fragments docs_readme docs_tutorial)

add_test(NAME Docs.Extraction
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/extract_test.py ${CMAKE_CXX_COMPILER})
