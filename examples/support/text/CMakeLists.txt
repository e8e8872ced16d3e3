# The data and the results of the example that classifies text.
add_library(text_support STATIC
  predictions.cpp
  text_data.cpp
)
target_link_libraries(text_support PUBLIC example_support weft::tokenizers)
weft_enable_warnings(text_support)
