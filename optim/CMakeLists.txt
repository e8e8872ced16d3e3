target_sources(weft PRIVATE
  averaging.cpp
  chain_run.cpp
  gates.cpp
  hyper.cpp
  layout.cpp
  link.cpp
  moments.cpp
  optimizer.cpp
  optimizers.cpp
  rules.cpp
  schedules.cpp
  transformation.cpp
)
