target_sources(weft PRIVATE
  dtype.cpp
  host_memory.cpp
  shape.cpp
  text.cpp
)
