# Headers lie beside their sources but are included as <weft/nn/linear.h>: links supply the prefix.
set(WEFT_INCLUDE_PREFIX ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${WEFT_INCLUDE_PREFIX}/weft)
foreach(entry weft.h core graph backends distributed nn optim io models)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${WEFT_INCLUDE_PREFIX}/weft/${entry} SYMBOLIC)
endforeach()
