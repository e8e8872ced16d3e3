find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(xbyak CONFIG REQUIRED)
target_link_libraries(weft PRIVATE DNNL::dnnl hwy::hwy TBB::tbb xbyak::xbyak)

# One Highway target for each `Isa`.
target_compile_definitions(weft PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")

target_sources(weft PRIVATE
  isa.cpp
  threads.cpp
)

add_subdirectory(kernels)
