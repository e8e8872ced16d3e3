target_link_libraries(weft PRIVATE DNNL::dnnl hwy::hwy TBB::tbb xbyak::xbyak)

# One Highway target for each `Isa`.
target_compile_definitions(weft PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")

target_sources(weft PRIVATE
  backend.cpp
  control_flow.cpp
  executable.cpp
  images.cpp
  indexing.cpp
  isa.cpp
  launch.cpp
  launch_cache.cpp
  loops/interpreter.cpp
  loops/loop.cpp
  loops/scalar_ops.cpp
  loops/tile_kernel.cpp
  loops/x86_assembler.cpp
  loops/x86_generator.cpp
  ordering.cpp
  prefetch.cpp
  threads.cpp
)
# These leave vectorising to the compiler. The interpreter's registers hold one type after another.
set_source_files_properties(indexing.cpp loops/interpreter.cpp loops/loop.cpp TARGET_DIRECTORY weft
  PROPERTIES COMPILE_OPTIONS "-fvect-cost-model=dynamic;-fno-trapping-math;-fno-strict-aliasing")

add_subdirectory(convolution)
add_subdirectory(kernels)
add_subdirectory(linalg)
