target_sources(weft PRIVATE
  any.cpp
  attention.cpp
  checks.cpp
  dropout.cpp
  embedding.cpp
  initializers.cpp
  key_value_cache.cpp
  linear.cpp
  losses.cpp
  metrics.cpp
  normalization.cpp
  params.cpp
  recurrent.cpp
  rotary.cpp
  sequential.cpp
)
