target_sources(weft PRIVATE
  array.cpp
  backend.cpp
  convolution.cpp
  elementwise.cpp
  interpret.cpp
  library.cpp
  linalg.cpp
  movement.cpp
  reduction.cpp
)
