target_sources(weft PRIVATE
  unet.cpp
)
