# All that the tsan preset builds and runs. It leaves out the test harness to keep that build short.
add_executable(concurrency_tests
  ../backends/cpu/kernels/threads_test.cpp
  ../data/loader_test.cpp
  ../io/progress_test.cpp
  callers_test.cpp
)
weft_compile_as_tests(concurrency_tests)
target_link_libraries(concurrency_tests PRIVATE GTest::gmock_main)
gtest_discover_tests(concurrency_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS concurrent)
