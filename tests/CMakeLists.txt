find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

function(weft_compile_as_tests name)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE weft::weft GTest::gmock)
  # The work happens inside the library, so optimising the tests themselves would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  weft_enable_warnings(${name})
endfunction()

# For sources that several executables share. Those that hold tests need `kind` OBJECT, and the rest STATIC.
function(weft_add_test_library name kind)
  add_library(${name} ${kind} ${ARGN})
  weft_compile_as_tests(${name})
endfunction()

# One executable per folder of the library: linking and starting each one has a cost.
function(weft_add_tests name)
  add_executable(${name} ${ARGN})
  weft_compile_as_tests(${name})
  target_link_libraries(${name} PRIVATE test_harness test_on_cpu GTest::gmock_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

# One test, in which each of `ranks` processes runs the whole executable. Needs WEFT_HAS_MPI.
function(weft_add_test_on_ranks name ranks executable)
  add_test(NAME ${name}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/launch_ranks.sh --offline ${ranks} $<TARGET_FILE:${executable}> --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT MPIRUN=${MPIEXEC_EXECUTABLE} TIMEOUT 600 PROCESSORS 2)
endfunction()

# The other tests expect the CPU back end.
if(NOT WEFT_CPU)
  add_subdirectory(core EXCLUDE_FROM_ALL)
  add_subdirectory(transforms EXCLUDE_FROM_ALL)
  add_subdirectory(backends/cuda)
  return()
endif()

add_subdirectory(core)
add_subdirectory(examples)
add_subdirectory(io)
add_subdirectory(io/checkpoints)
add_subdirectory(io/hub)
add_subdirectory(io/tokenizers)
add_subdirectory(scripts)

add_subdirectory(backends/cpu/images)
add_subdirectory(backends/cpu/kernels)
add_subdirectory(backends/cuda)
add_subdirectory(budget)
add_subdirectory(concurrency)
add_subdirectory(data)
add_subdirectory(distributed)
add_subdirectory(docs)
add_subdirectory(graph)
add_subdirectory(linalg)
add_subdirectory(nn)
add_subdirectory(optim)
add_subdirectory(pretrained)
add_subdirectory(speech)
add_subdirectory(transforms)
add_subdirectory(vision)
