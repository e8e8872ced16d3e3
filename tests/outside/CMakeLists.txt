# A stranger's project. scripts/check_install.py copies it away from the checkout and builds it both ways.
cmake_minimum_required(VERSION 3.25...4.4)
project(outside LANGUAGES CXX)

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main ${WEFT_FETCH_OPTIONS})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED COMPONENTS images)
  add_executable(images images.cpp)
  target_link_libraries(images PRIVATE weft::images)
endif()

add_executable(train train.cpp)
target_link_libraries(train PRIVATE weft::weft)
