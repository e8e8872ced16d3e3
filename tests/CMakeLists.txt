find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One executable per folder of the library: linking and starting each one has a cost.
function(weft_add_tests name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE weft::weft GTest::gmock_main)
  # The work happens inside the library, so optimising the tests themselves would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  weft_enable_warnings(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()
add_subdirectory(core)
add_subdirectory(examples)
add_subdirectory(io)
add_subdirectory(scripts)

add_subdirectory(backends/cpu/kernels)
add_subdirectory(budget)
add_subdirectory(graph)
add_subdirectory(nn)
add_subdirectory(optim)
add_subdirectory(transforms)
