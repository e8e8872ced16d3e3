# Finds what weft::weft cannot do without, and names all that is missing at once. The optional parts look for their
# own libraries.
set(weft_missing "")
macro(weft_require found name)
  if(NOT ${found})
    list(APPEND weft_missing "${name}")
  endif()
endmacro()

# By a header, as conda-forge's package of Boost's headers has no CMake configuration.
find_path(WEFT_BOOST_INCLUDE_DIR boost/pfr/core_name.hpp HINTS ${Boost_INCLUDE_DIRS})
weft_require(WEFT_BOOST_INCLUDE_DIR "Boost's headers, 1.84 or later")
find_path(WEFT_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
weft_require(WEFT_DLPACK_INCLUDE_DIR "DLPack's header, 1.0 or later")
find_path(WEFT_XXHASH_INCLUDE_DIR xxhash.h)
weft_require(WEFT_XXHASH_INCLUDE_DIR "xxHash's header")
find_package(nlohmann_json CONFIG QUIET)
weft_require(nlohmann_json_FOUND "nlohmann_json")
find_package(ZLIB QUIET)
weft_require(ZLIB_FOUND "zlib")

if(WEFT_CPU)
  find_package(dnnl 3.13 CONFIG QUIET)
  weft_require(dnnl_FOUND "oneDNN 3.13 or later, built for the threadpool runtime")
  find_package(hwy CONFIG QUIET)
  weft_require(hwy_FOUND "Highway")
  find_package(TBB CONFIG QUIET)
  weft_require(TBB_FOUND "oneTBB")
  find_package(xbyak CONFIG QUIET)
  weft_require(xbyak_FOUND "Xbyak")
  find_library(WEFT_OPENBLAS_LIBRARY openblas)
  weft_require(WEFT_OPENBLAS_LIBRARY "OpenBLAS")
  find_path(WEFT_LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES openblas)
  weft_require(WEFT_LAPACKE_INCLUDE_DIR "LAPACKE's header")
endif()

if(weft_missing)
  list(JOIN weft_missing "\n  " weft_missing)
  message(FATAL_ERROR
    "Weft needs these libraries, which were not found:\n  ${weft_missing}\n"
    "The conda-forge packages in ${PROJECT_SOURCE_DIR}/environment.yml have them all: make and activate that "
    "environment, and configure afresh with -DCMAKE_PREFIX_PATH=$CONDA_PREFIX. Or use an archive of Weft, which "
    "brings its libraries with it. See docs/installing.md.")
endif()
