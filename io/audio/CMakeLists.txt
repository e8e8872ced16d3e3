option(WEFT_BUILD_AUDIO "Build weft::audio, if libsndfile and soxr are there" ON)
if(NOT WEFT_BUILD_AUDIO)
  return()
endif()

# Neither library reliably comes with a CMake configuration.
find_path(WEFT_SNDFILE_INCLUDE_DIR sndfile.h)
find_library(WEFT_SNDFILE_LIBRARY sndfile)
find_path(WEFT_SOXR_INCLUDE_DIR soxr.h)
find_library(WEFT_SOXR_LIBRARY soxr)
if(NOT (WEFT_SNDFILE_INCLUDE_DIR AND WEFT_SNDFILE_LIBRARY AND WEFT_SOXR_INCLUDE_DIR AND WEFT_SOXR_LIBRARY))
  message(STATUS "Leaving out weft::audio and the examples that use it: they need libsndfile and soxr")
  return()
endif()

add_library(weft_audio SHARED
  audio.cpp
  decode.cpp
  resample.cpp
)
add_library(weft::audio ALIAS weft_audio)
target_include_directories(weft_audio SYSTEM PRIVATE ${WEFT_SNDFILE_INCLUDE_DIR} ${WEFT_SOXR_INCLUDE_DIR})
target_link_libraries(weft_audio PUBLIC weft::weft PRIVATE ${WEFT_SNDFILE_LIBRARY} ${WEFT_SOXR_LIBRARY})
weft_enable_warnings(weft_audio)
