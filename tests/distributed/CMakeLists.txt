add_executable(distributed_tests
  collectives_test.cpp
  main.cpp
)
weft_compile_as_tests(distributed_tests)
target_link_libraries(distributed_tests PRIVATE test_harness test_on_cpu weft::mpi)
gtest_discover_tests(distributed_tests DISCOVERY_MODE PRE_TEST)

if(NOT WEFT_HAS_MPI)
  return()
endif()


set(launch ${CMAKE_COMMAND} -E env MPIRUN=${MPIEXEC_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/launch_ranks.sh --offline)
# For tests that launch jobs of their own, which they do only when they run in one process.
target_compile_definitions(distributed_tests PRIVATE
  WEFT_MPIRUN="${MPIEXEC_EXECUTABLE}" WEFT_LAUNCH_RANKS="${PROJECT_SOURCE_DIR}/scripts/launch_ranks.sh")

foreach(ranks 2 4)
  add_test(NAME Distributed.On${ranks}Ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:distributed_tests>)
  set_tests_properties(Distributed.On${ranks}Ranks PROPERTIES TIMEOUT 600 PROCESSORS 2)
endforeach()
