target_sources(weft PRIVATE
  unet.cpp
)

add_subdirectory(pretrained)
add_subdirectory(whisper)
