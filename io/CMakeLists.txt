target_sources(weft PRIVATE
  augment.cpp
  batch_maker.cpp
  collate.cpp
  dataset.cpp
  file.cpp
  idx.cpp
  loader.cpp
  npy.cpp
  prefetcher.cpp
  progress.cpp
  progress_text.cpp
  safetensors.cpp
  safetensors_header.cpp
  stored_array.cpp
)

find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(weft PRIVATE nlohmann_json::nlohmann_json)

find_package(ZLIB REQUIRED)
target_link_libraries(weft PRIVATE ZLIB::ZLIB)

add_subdirectory(images)
