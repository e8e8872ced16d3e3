# The one definition of the public headers: weft.h, distributed/mpi.h, those directly in nn/, optim/, io/ and models/,
# and all that these include. `cmake -P` on this file prints them.
cmake_policy(VERSION 3.25)

# Sets `result` to their paths from the project's root.
function(weft_public_headers result)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  file(GLOB pending RELATIVE ${root} ${root}/nn/*.h ${root}/optim/*.h ${root}/io/*.h ${root}/models/*.h)
  list(APPEND pending weft.h distributed/mpi.h)
  set(found "")
  while(pending)
    list(POP_FRONT pending header)
    if(NOT header IN_LIST found)
      list(APPEND found ${header})
      file(STRINGS ${root}/${header} includes REGEX "^#include <weft/")
      list(TRANSFORM includes REPLACE "^#include <weft/([^>]+)>.*" "\\1")
      list(APPEND pending ${includes})
    endif()
  endwhile()
  list(SORT found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  weft_public_headers(headers)
  execute_process(COMMAND ${CMAKE_COMMAND} -E echo ${headers})
endif()
