target_sources(weft PRIVATE
  convolution.cpp
  onednn.cpp
  unfolding.cpp
  widening.cpp
  windows.cpp
  winograd.cpp
  winograd_transforms.cpp
)
# These leave vectorising their short loops to the compiler.
set_source_files_properties(onednn.cpp unfolding.cpp windows.cpp TARGET_DIRECTORY weft
  PROPERTIES COMPILE_OPTIONS "-fvect-cost-model=dynamic")
