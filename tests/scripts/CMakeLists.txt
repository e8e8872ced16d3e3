# The script's cases are its functions with capitalised names.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/run_test.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(STRINGS ${script} cases REGEX "^[A-Z][A-Za-z]+\\(\\)")
list(TRANSFORM cases REPLACE "\\(.*" "")
foreach(case IN LISTS cases)
  add_test(NAME Run.${case} COMMAND bash ${script} ${case})
endforeach()
