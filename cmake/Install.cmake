# `cmake --install` and the CPack archive. Every path in what they write is relative, so it can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(WEFT_BUNDLE_FROM "" CACHE PATH "A conda environment whose libraries are installed along with Weft")

# Apart from the system's folders, so that installing Weft changes nothing for other programs.
set(bundle_dir ${CMAKE_INSTALL_LIBDIR}/weft)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(licenses_dir ${CMAKE_INSTALL_DATADIR}/licenses/weft)

set(plugins "")
foreach(plugin weft_cuda weft_mpi_job)
  if(TARGET ${plugin})
    list(APPEND plugins ${plugin})
  endif()
endforeach()
get_property(examples GLOBAL PROPERTY WEFT_EXAMPLES)
add_custom_target(weft_installable)
add_dependencies(weft_installable weft_libraries ${examples})

# Installs the targets that follow in `destination`, and notes each file with its search path for Bundle.cmake.
function(weft_install_binaries destination)
  file(RELATIVE_PATH to_libraries /${destination} /${CMAKE_INSTALL_LIBDIR})
  string(REGEX REPLACE "/$" "" libraries "$ORIGIN/${to_libraries}")
  set(rpath ${libraries})
  if(WEFT_BUNDLE_FROM)
    list(APPEND rpath ${libraries}/weft ${libraries}/weft/runtime)
  endif()
  list(JOIN rpath : rpath)
  foreach(target IN LISTS ARGN)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${rpath})
    set(export "")
    if(target IN_LIST WEFT_LIBRARIES)
      set(export EXPORT weft_targets)
    endif()
    install(TARGETS ${target} ${export} DESTINATION ${destination} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    if(WEFT_BUNDLE_FROM)
      install(CODE "
        list(APPEND weft_binaries [[${destination}/$<TARGET_FILE_NAME:${target}>]])
        list(APPEND weft_rpaths [[${rpath}]])")
    endif()
  endforeach()
endfunction()

weft_install_binaries(${CMAKE_INSTALL_LIBDIR} ${WEFT_LIBRARIES} ${plugins})
weft_install_binaries(${CMAKE_INSTALL_BINDIR} ${examples})

# Listed when installing, because a changed #include does not configure the project again.
install(CODE "
  include([[${CMAKE_CURRENT_LIST_DIR}/PublicHeaders.cmake]])
  weft_public_headers(headers)
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH folder)
    file(INSTALL \"${PROJECT_SOURCE_DIR}/\${header}\"
      DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_INCLUDEDIR}/weft/\${folder}\")
  endforeach()")

install(FILES README.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weft)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weft)
install(FILES LICENSE DESTINATION ${licenses_dir})

install(EXPORT weft_targets NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package_dir})
list(JOIN WEFT_LIBRARIES ", " components)
string(REPLACE weft_ "" components ${components})
configure_package_config_file(cmake/weft-config.cmake.in package/weft-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS bundle_dir NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

if(WEFT_BUNDLE_FROM)
  # These two need no other part of Boost, so a program may use another version of the rest.
  foreach(part pfr preprocessor)
    install(DIRECTORY ${WEFT_BOOST_INCLUDE_DIR}/boost/${part} DESTINATION ${bundle_dir}/include/boost)
  endforeach()
  install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake]])
    set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])
    weft_bundle(ENVIRONMENT [[${WEFT_BUNDLE_FROM}]] LIBRARIES_TO [[${bundle_dir}]] LICENSES_TO [[${licenses_dir}]]
      BINARIES \${weft_binaries} RPATHS \${weft_rpaths})")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  string(TOLOWER weft-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
