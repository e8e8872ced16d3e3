# Each program must be refused, with a message that says what to do instead.
function(weft_expect_compile_error name message)
  set(includes "$<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>")
  add_test(NAME CompileError.${name}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only "-I$<JOIN:${includes},;-I>"
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp
    COMMAND_EXPAND_LISTS)
  set_tests_properties(CompileError.${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: .*(${message})")
endfunction()

weft_expect_compile_error(assigned_temporary "write x = update_slice")
weft_expect_compile_error(copied_module "move it, or clone")
weft_expect_compile_error(fractional_axis "use maximum or minimum")
weft_expect_compile_error(fractional_range "use linspace")
weft_expect_compile_error(function_with_options "needs a lambda")
weft_expect_compile_error(inherited_fields "Weft: this struct has a base class|Inherited types are not supported")
weft_expect_compile_error(inherited_macro "Weft: this class inherits from a module")
weft_expect_compile_error(polymorphic_pointer "Weft: a pointer to a polymorphic type")
weft_expect_compile_error(raw_pointer "Weft: a module cannot hold a raw pointer")
weft_expect_compile_error(reference_field "name_of_field")
weft_expect_compile_error(std_function "Weft: a module cannot hold a std::function")
weft_expect_compile_error(unknown_class "Weft: cannot see the fields of this type")
weft_expect_compile_error(unlisted_field "decomposes into 2 elements")
