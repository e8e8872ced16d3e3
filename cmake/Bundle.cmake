# Runs while installing. It copies in the libraries that Weft takes from a conda environment, with their licences, so
# that the result works where there is no such environment.
cmake_policy(VERSION 3.25...4.4)

# Sets `result` to the libraries of `environment` that the files which follow need, directly or not.
function(weft_needed_libraries result environment)
  # OpenBLAS and TBB's allocator are loaded on demand, so no binary names them.
  file(GLOB on_demand ${environment}/lib/libopenblas.so.0 ${environment}/lib/libtbbmalloc.so.2)
  # The machine's own libcurl knows its certificates and gets its security updates, its MPI matches its launcher, and
  # its CUDA its driver.
  file(GET_RUNTIME_DEPENDENCIES
    LIBRARIES ${ARGN} ${on_demand}
    PRE_EXCLUDE_REGEXES "^libweft" "^libcurl\\." "^libmpi" "^lib(cudart|cublas|cudnn|cusolver|nvrtc)"
    DIRECTORIES ${environment}/lib
    RESOLVED_DEPENDENCIES_VAR resolved)
  set(needed ${on_demand})
  foreach(library IN LISTS resolved)
    cmake_path(IS_PREFIX environment ${library} NORMALIZE is_from_environment)
    if(is_from_environment)
      list(APPEND needed ${library})
    endif()
  endforeach()
  set(${result} ${needed} PARENT_SCOPE)
endfunction()

# Installs, in `destination`, the licences of the packages that own the files which follow, and a list of the packages.
function(weft_install_licenses environment destination)
  list(JOIN ARGN | owned)
  string(REGEX REPLACE "[.+]" "\\\\\\0" owned "${owned}")
  set(notice "Weft's binaries include, or come with, these packages from conda-forge, unchanged. The folder of each\n"
             "one's name has its licence, and conda-forge's recipe for it says where its source code is.\n\n")
  file(GLOB records ${environment}/conda-meta/*.json)
  foreach(record IN LISTS records)
    file(READ ${record} json)
    if(NOT json MATCHES "\"(${owned})\"")
      continue()
    endif()
    foreach(key name version license extracted_package_dir)
      string(JSON ${key} ERROR_VARIABLE ignored GET "${json}" ${key})
    endforeach()
    list(APPEND notice "${name} ${version}: ${license}\n")

    # Most packages keep the text in the package manager's cache alone.
    file(GLOB texts ${extracted_package_dir}/info/licenses/*)
    if(license MATCHES "GCC-exception")
      file(GLOB texts ${environment}/share/licenses/gcc-libs/*EXCEPTION /usr/share/common-licenses/GPL-3)
    endif()
    if(texts)
      file(INSTALL ${texts} DESTINATION ${destination}/${name})
    else()
      message(WARNING "The licence of ${name} is no longer in the package cache; make the environment again before "
                      "you give this copy of Weft to anyone")
    endif()
  endforeach()
  file(WRITE "$ENV{DESTDIR}${destination}/THIRD_PARTY.txt" ${notice})
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${destination}/THIRD_PARTY.txt)
  return(PROPAGATE CMAKE_INSTALL_MANIFEST_FILES)
endfunction()

# BINARIES are installed already. They and the two destinations are relative to the prefix.
function(weft_bundle)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "ENVIRONMENT;LIBRARIES_TO;LICENSES_TO" "BINARIES;RPATHS")
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  list(TRANSFORM arg_BINARIES PREPEND "$ENV{DESTDIR}${prefix}/")
  weft_needed_libraries(libraries ${arg_ENVIRONMENT} ${arg_BINARIES})

  # These are compiled in.
  set(bundled include/boost/pfr.hpp include/CLI/CLI.hpp include/dlpack/dlpack.h include/nlohmann/json.hpp
    include/xbyak/xbyak.h include/xxhash.h)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    set(destination ${prefix}/${arg_LIBRARIES_TO})
    # Programs may need the C++ runtime on their own search path, where the rest would hide the system's libraries.
    if(name MATCHES "^lib(stdc\\+\\+|gcc_s)\\.")
      string(APPEND destination /runtime)
    endif()
    file(REAL_PATH ${arg_ENVIRONMENT}/lib/${name} file)
    cmake_path(GET file FILENAME real_name)
    file(INSTALL ${arg_ENVIRONMENT}/lib/${name} DESTINATION ${destination} USE_SOURCE_PERMISSIONS FOLLOW_SYMLINK_CHAIN)
    list(APPEND bundled lib/${real_name})
  endforeach()
  weft_install_licenses(${arg_ENVIRONMENT} ${prefix}/${arg_LICENSES_TO} ${bundled})

  # conda-forge's GCC adds the environment to every search path, and CMake keeps what it did not put there.
  foreach(binary rpath IN ZIP_LISTS arg_BINARIES arg_RPATHS)
    file(RPATH_SET FILE ${binary} NEW_RPATH ${rpath})
  endforeach()
  return(PROPAGATE CMAKE_INSTALL_MANIFEST_FILES)
endfunction()
