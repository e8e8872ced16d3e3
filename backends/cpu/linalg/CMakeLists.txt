# OpenBLAS is loaded on first use, not linked: the copy installed with Weft, or the one found here, or any.
target_include_directories(weft SYSTEM PRIVATE ${WEFT_LAPACKE_INCLUDE_DIR})
target_link_libraries(weft PRIVATE ${CMAKE_DL_LIBS})

target_sources(weft PRIVATE
  gram.cpp
  lapack.cpp
  linalg.cpp
  qr.cpp
)
set_source_files_properties(linalg.cpp TARGET_DIRECTORY weft
  PROPERTIES COMPILE_OPTIONS "-fvect-cost-model=dynamic;-fno-trapping-math")
set_source_files_properties(lapack.cpp TARGET_DIRECTORY weft
  PROPERTIES COMPILE_DEFINITIONS "WEFT_OPENBLAS_PATH=\"${WEFT_OPENBLAS_LIBRARY}\"")
