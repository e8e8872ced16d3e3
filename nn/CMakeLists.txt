target_sources(weft PRIVATE
  attention.cpp
  checks.cpp
  dropout.cpp
  embedding.cpp
  initializers.cpp
  linear.cpp
  losses.cpp
  normalization.cpp
  params.cpp
  rotary.cpp
)
