option(WEFT_BUILD_HUB "Build weft::hub, if libcurl is there" ON)
if(NOT WEFT_BUILD_HUB)
  return()
endif()

find_package(CURL 7.87 QUIET)
if(NOT CURL_FOUND)
  message(STATUS "Leaving out weft::hub and the pretrained models: they need libcurl 7.87 or later")
  return()
endif()

add_library(weft_hub SHARED
  cache.cpp
  client.cpp
  download.cpp
  environment.cpp
  http.cpp
  model_files.cpp
  names.cpp
  remote_model.cpp
)
add_library(weft::hub ALIAS weft_hub)
target_link_libraries(weft_hub PUBLIC weft::weft PRIVATE CURL::libcurl)
weft_enable_warnings(weft_hub)
