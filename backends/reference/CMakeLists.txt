target_sources(weft PRIVATE
  array.cpp
  backend.cpp
  elementwise.cpp
  interpret.cpp
  library.cpp
  linalg.cpp
  movement.cpp
  reduction.cpp
)
