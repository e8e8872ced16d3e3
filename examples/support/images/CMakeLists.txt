# The data and the pictures of the examples that learn from images.
add_library(image_support STATIC
  class_folders.cpp
  classification_data.cpp
  colors.cpp
  mask_classes.cpp
  segmentation_data.cpp
  shapes.cpp
  tiles.cpp
)
target_link_libraries(image_support PUBLIC example_support weft::images)
weft_enable_warnings(image_support)
