target_sources(weft PRIVATE
  unet.cpp
  whisper/features.cpp
)

add_subdirectory(pretrained)
