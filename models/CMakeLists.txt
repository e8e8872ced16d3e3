target_sources(weft PRIVATE
  unet.cpp
)

add_subdirectory(pretrained)
