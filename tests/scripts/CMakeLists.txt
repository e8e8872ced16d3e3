# The script's cases are its functions with capitalised names.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/run_test.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(STRINGS ${script} cases REGEX "^[A-Z][A-Za-z]+\\(\\)")
list(TRANSFORM cases REPLACE "\\(.*" "")
foreach(case IN LISTS cases)
  add_test(NAME Run.${case} COMMAND bash ${script} ${case})
endforeach()

add_executable(unruly_tests unruly_tests.cpp)
target_link_libraries(unruly_tests PRIVATE GTest::gtest_main)
add_test(NAME GpuCheck COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/gpu_check_test.py)
set_tests_properties(GpuCheck PROPERTIES ENVIRONMENT UNRULY_TESTS=$<TARGET_FILE:unruly_tests>)
add_test(NAME Compare COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/compare_test.py)
