add_executable(distributed_tests
  checkpoints_test.cpp
  collectives_test.cpp
  data_parallel_test.cpp
  main.cpp
  modules_test.cpp
  overlap_test.cpp
)
weft_compile_as_tests(distributed_tests)
target_link_libraries(distributed_tests PRIVATE test_harness test_on_cpu weft::mpi)
gtest_discover_tests(distributed_tests DISCOVERY_MODE PRE_TEST)

if(NOT WEFT_HAS_MPI)
  return()
endif()

target_sources(distributed_tests PRIVATE jobs_test.cpp)
target_link_libraries(distributed_tests PRIVATE program_harness)
# For tests that launch jobs of their own, which they do only when they run in one process.
target_compile_definitions(distributed_tests PRIVATE
  WEFT_MPIRUN="${MPIEXEC_EXECUTABLE}" WEFT_LAUNCH_RANKS="${PROJECT_SOURCE_DIR}/scripts/launch_ranks.sh")

foreach(ranks 2 4)
  weft_add_test_on_ranks(Distributed.On${ranks}Ranks ${ranks} distributed_tests)
endforeach()
