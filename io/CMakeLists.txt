target_sources(weft PRIVATE
  progress.cpp
  progress_text.cpp
)
