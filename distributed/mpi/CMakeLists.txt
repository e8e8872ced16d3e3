option(WEFT_MPI "Build weft::mpi on MPI, if it is there" ON)

# The target is there even without MPI, so that a program which can use several ranks builds anywhere.
add_library(weft_mpi SHARED join.cpp launcher.cpp)
add_library(weft::mpi ALIAS weft_mpi)
target_link_libraries(weft_mpi PUBLIC weft::weft PRIVATE ${CMAKE_DL_LIBS})
weft_enable_warnings(weft_mpi)

if(WEFT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
set(WEFT_HAS_MPI ${MPI_CXX_FOUND} CACHE INTERNAL "Whether weft::mpi can join a job")
if(NOT WEFT_HAS_MPI)
  message(STATUS "weft::mpi will run one process only: it is built without MPI")
  return()
endif()

find_package(Threads REQUIRED)
# What calls MPI. `join` loads it, and only under a launcher.
add_library(weft_mpi_job MODULE
  combine.cpp
  cores.cpp
  job.cpp
  launcher.cpp
  mpi_communicator.cpp
  transfer.cpp
)
set_source_files_properties(combine.cpp PROPERTIES COMPILE_OPTIONS "-fvect-cost-model=dynamic")
target_link_libraries(weft_mpi_job PRIVATE weft::weft MPI::MPI_CXX Threads::Threads)
set_target_properties(weft_mpi_job PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>)
weft_enable_warnings(weft_mpi_job)
add_dependencies(weft_mpi weft_mpi_job)
