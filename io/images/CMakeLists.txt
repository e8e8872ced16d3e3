option(WEFT_BUILD_IMAGES "Build weft::images, if libpng and libjpeg are there" ON)
if(NOT WEFT_BUILD_IMAGES)
  return()
endif()

find_package(PNG 1.6.32 QUIET)
find_package(JPEG QUIET)
if(NOT PNG_FOUND OR NOT JPEG_FOUND)
  message(STATUS "Leaving out weft::images and the examples that use it: they need libpng and libjpeg")
  return()
endif()

add_library(weft_images SHARED
  image.cpp
  jpeg.cpp
  orientation.cpp
  png.cpp
)
add_library(weft::images ALIAS weft_images)
target_link_libraries(weft_images PUBLIC weft::weft PRIVATE PNG::PNG JPEG::JPEG)
weft_enable_warnings(weft_images)
