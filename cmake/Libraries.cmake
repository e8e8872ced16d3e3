# What holds for every library that programs link. WEFT_LIBRARIES lists those that were configured, each before the
# ones that it needs.
set(WEFT_LIBRARIES "")
foreach(part pretrained tokenizers hub audio images mpi)
  if(TARGET weft_${part})
    set_target_properties(weft_${part} PROPERTIES EXPORT_NAME ${part})
    list(APPEND WEFT_LIBRARIES weft_${part})
  endif()
endforeach()
list(APPEND WEFT_LIBRARIES weft)

# A later minor release compiles the same programs, but does not run the same binaries.
set_target_properties(${WEFT_LIBRARIES} PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# For `./run exec`: one target for them all, and a GCC response file that links a program to those that it calls.
add_custom_target(weft_libraries)
add_dependencies(weft_libraries ${WEFT_LIBRARIES} weft_plugins)

block()
  set(flags "-Wl,--as-needed\n")
  foreach(library IN LISTS WEFT_LIBRARIES)
    string(APPEND flags "\"$<TARGET_FILE:${library}>\" -Xlinker -rpath -Xlinker \"$<TARGET_FILE_DIR:${library}>\"\n")
  endforeach()
  file(GENERATE OUTPUT link_flags CONTENT "${flags}")
endblock()
