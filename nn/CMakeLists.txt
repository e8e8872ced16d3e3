target_sources(weft PRIVATE
  any.cpp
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
  sequential.cpp
)
