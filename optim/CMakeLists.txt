target_sources(weft PRIVATE
  averaging.cpp
  chain_run.cpp
  gates.cpp
  hyper.cpp
  layout.cpp
  link.cpp
  moments.cpp
  muon.cpp
  optimizer.cpp
  optimizers.cpp
  preconditioning.cpp
  rules.cpp
  schedules.cpp
  shampoo.cpp
  soap.cpp
  transformation.cpp
)
