target_sources(weft PRIVATE
  augment.cpp
  batch_maker.cpp
  checkpoint.cpp
  checkpoint_contents.cpp
  checkpoint_file.cpp
  checkpoint_folder.cpp
  checkpoint_load.cpp
  checkpoint_save.cpp
  collate.cpp
  dataset.cpp
  delimited_text.cpp
  dlpack.cpp
  file.cpp
  first_rank.cpp
  idx.cpp
  json/parse.cpp
  json_lines.cpp
  labelled_text.cpp
  labels.cpp
  loader.cpp
  npy.cpp
  prefetcher.cpp
  progress.cpp
  progress_text.cpp
  safetensors.cpp
  safetensors_file.cpp
  safetensors_header.cpp
  stored_array.cpp
  table.cpp
  table_header.cpp
  text_encoding.cpp
)

# DLPack and xxHash are compiled in from their headers, so there is no library to link.
target_include_directories(weft SYSTEM PRIVATE ${WEFT_DLPACK_INCLUDE_DIR} ${WEFT_XXHASH_INCLUDE_DIR})
target_link_libraries(weft PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_subdirectory(hub)
add_subdirectory(audio)
add_subdirectory(images)
add_subdirectory(tokenizers)
