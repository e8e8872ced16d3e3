# What `./run exec` needs: one target for every library that was configured, and a GCC response file that links a
# program to those of them that it calls.
add_custom_target(weft_libraries)
add_dependencies(weft_libraries weft_plugins)

block()
  set(flags "-Wl,--as-needed\n")
  foreach(library weft::pretrained weft::tokenizers weft::hub weft::audio weft::images weft::mpi weft::weft)
    if(TARGET ${library})
      add_dependencies(weft_libraries ${library})
      string(APPEND flags "\"$<TARGET_FILE:${library}>\" -Xlinker -rpath -Xlinker \"$<TARGET_FILE_DIR:${library}>\"\n")
    endif()
  endforeach()
  file(GENERATE OUTPUT link_flags CONTENT "${flags}")
endblock()
