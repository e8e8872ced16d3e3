target_sources(weft PRIVATE
  agreement.cpp
  batches.cpp
  broadcast_tree.cpp
  collectives.cpp
  group.cpp
)

add_subdirectory(mpi)
