function(weft_enable_warnings target)
  # Designated initializers leave options at their defaults on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${WEFT_WARNINGS_AS_ERRORS})
endfunction()
