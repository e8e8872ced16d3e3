add_executable(budget_mlp mlp.cpp)
target_link_libraries(budget_mlp PRIVATE weft::weft)
weft_enable_warnings(budget_mlp)
add_test(NAME Budget.TheProgramLearns COMMAND budget_mlp)
