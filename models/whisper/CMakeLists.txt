# The front end needs no other library.
target_sources(weft PRIVATE features.cpp)

if(TARGET weft::pretrained)
  target_sources(weft_pretrained PRIVATE
    files.cpp
    model.cpp
    prompt.cpp
    timestamps.cpp
    transcriber.cpp
  )
endif()
