target_sources(weft PRIVATE
  hyper.cpp
  optimizer.cpp
  optimizers.cpp
  rules.cpp
  schedules.cpp
  transformation.cpp
)
