cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_CPU "Build the CPU back end; without it, the reference back end serves the CPU" ON)
option(WEFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/IncludePrefix.cmake)
include(cmake/Warnings.cmake)

if(WEFT_FUZZ_LIBRARIES)
  add_subdirectory(fuzz)
  return()
endif()

find_package(Boost 1.84 CONFIG QUIET)
if(NOT TARGET Boost::headers)
  # conda-forge's header-only Boost package has no CMake configuration.
  find_path(WEFT_BOOST_INCLUDE_DIR boost/pfr/core_name.hpp REQUIRED)
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE ${WEFT_BOOST_INCLUDE_DIR})
endif()

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${WEFT_INCLUDE_PREFIX}>)
target_link_libraries(weft PUBLIC Boost::headers)
# Contraction would make results depend on which copy of a loop the C++ compiler happened to fuse.
target_compile_options(weft PRIVATE -fno-semantic-interposition -fno-math-errno -ffp-contract=off)
weft_enable_warnings(weft)

add_subdirectory(core)
add_subdirectory(graph)
add_subdirectory(distributed)
add_subdirectory(optim)
add_subdirectory(nn)
add_subdirectory(backends)
add_subdirectory(io)
add_subdirectory(models)
add_subdirectory(examples)
add_subdirectory(benchmarks)
include(cmake/UserPrograms.cmake)

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
