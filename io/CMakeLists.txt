target_sources(weft PRIVATE
  batch_maker.cpp
  collate.cpp
  dataset.cpp
  file.cpp
  loader.cpp
  prefetcher.cpp
  progress.cpp
  progress_text.cpp
  safetensors.cpp
  safetensors_header.cpp
)

find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(weft PRIVATE nlohmann_json::nlohmann_json)
