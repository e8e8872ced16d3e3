find_package(nlohmann_json CONFIG REQUIRED)

weft_add_test_library(program_harness STATIC program.cpp)
target_link_libraries(program_harness PRIVATE nlohmann_json::nlohmann_json)

weft_add_tests(example_tests
  bench_test.cpp
  optimizers_test.cpp
  support_test.cpp
  training_test.cpp
  transformer_test.cpp
)
target_link_libraries(example_tests PRIVATE example_support program_harness nlohmann_json::nlohmann_json)
target_compile_definitions(example_tests PRIVATE
  WEFT_BENCH="$<TARGET_FILE:bench>"
  WEFT_CUSTOM_OPTIMIZER="$<TARGET_FILE:custom_optimizer>"
  WEFT_OPTIMIZERS="$<TARGET_FILE:optimizers>"
  WEFT_TRANSFORMER="$<TARGET_FILE:transformer>"
)
add_dependencies(example_tests bench custom_optimizer optimizers transformer)

if(WEFT_HAS_MPI)
  target_sources(example_tests PRIVATE ranks_test.cpp)
  set_property(SOURCE ranks_test.cpp PROPERTY COMPILE_DEFINITIONS
    WEFT_MPIRUN="${MPIEXEC_EXECUTABLE}" WEFT_LAUNCH_RANKS="${PROJECT_SOURCE_DIR}/scripts/launch_ranks.sh"
    $<$<TARGET_EXISTS:unet>:WEFT_UNET="$<TARGET_FILE:unet>">
    $<$<TARGET_EXISTS:bert>:WEFT_BERT="$<TARGET_FILE:bert>">
    WEFT_PRETRAINED_FIXTURES="${PROJECT_SOURCE_DIR}/tests/pretrained/fixtures")
endif()

if(TARGET image_support)
  target_sources(example_tests PRIVATE classifier_test.cpp unet_test.cpp)
  target_link_libraries(example_tests PRIVATE image_support)
  set_source_files_properties(classifier_test.cpp unet_test.cpp PROPERTIES
    COMPILE_DEFINITIONS "WEFT_CLASSIFIER=\"$<TARGET_FILE:classifier>\";WEFT_UNET=\"$<TARGET_FILE:unet>\"")
  add_dependencies(example_tests classifier unet)
endif()

if(TARGET bert)
  target_sources(example_tests PRIVATE bert_test.cpp)
  set_property(SOURCE bert_test.cpp PROPERTY COMPILE_DEFINITIONS
    WEFT_BERT="$<TARGET_FILE:bert>" WEFT_PRETRAINED_FIXTURES="${PROJECT_SOURCE_DIR}/tests/pretrained/fixtures")
  add_dependencies(example_tests bert)
endif()
