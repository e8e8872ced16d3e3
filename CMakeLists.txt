cmake_minimum_required(VERSION 3.25)

file(STRINGS core/version.h version_parts REGEX "^#define WEFT_VERSION_")
list(TRANSFORM version_parts REPLACE ".* " "")
list(JOIN version_parts . version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS core/version.h)
project(weft VERSION ${version} DESCRIPTION "A C++20 neural-network framework" LANGUAGES CXX)

option(WEFT_BUILD_EXAMPLES "Build the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TESTS "Build the tests, and with them the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_INSTALL "Install Weft along with the project" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_CPU "Build the CPU back end; without it, the reference back end serves the CPU" ON)
option(WEFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Nobody who leaves out the build type wants unoptimised kernels. A parent project's own flags stay as they are.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "-O2 ")
endif()

include(cmake/IncludePrefix.cmake)
include(cmake/Warnings.cmake)

if(WEFT_FUZZ_LIBRARIES)
  add_subdirectory(fuzz)
  return()
endif()

include(cmake/Dependencies.cmake)

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${WEFT_INCLUDE_PREFIX}>)
target_include_directories(weft SYSTEM PUBLIC $<BUILD_INTERFACE:${WEFT_BOOST_INCLUDE_DIR}>)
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
include(cmake/Libraries.cmake)

if(WEFT_BUILD_EXAMPLES OR WEFT_BUILD_TESTS)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(WEFT_INSTALL)
  include(cmake/Install.cmake)
endif()
