target_sources(weft PRIVATE
  augment.cpp
  checkpoint.cpp
  checkpoint_folder.cpp
  dataset.cpp
  detail/batch_maker.cpp
  detail/checkpoint_contents.cpp
  detail/checkpoint_file.cpp
  detail/checkpoint_load.cpp
  detail/checkpoint_save.cpp
  detail/collate.cpp
  detail/delimited_text.cpp
  detail/file.cpp
  detail/first_rank.cpp
  detail/json_lines.cpp
  detail/labels.cpp
  detail/prefetcher.cpp
  detail/progress_text.cpp
  detail/safetensors_file.cpp
  detail/safetensors_header.cpp
  detail/stored_array.cpp
  detail/table_header.cpp
  detail/text_encoding.cpp
  dlpack.cpp
  idx.cpp
  json/parse.cpp
  labelled_text.cpp
  loader.cpp
  npy.cpp
  progress.cpp
  safetensors.cpp
  table.cpp
)

# DLPack and xxHash are compiled in from their headers, so there is no library to link.
target_include_directories(weft SYSTEM PRIVATE ${WEFT_DLPACK_INCLUDE_DIR} ${WEFT_XXHASH_INCLUDE_DIR})
target_link_libraries(weft PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_subdirectory(hub)
add_subdirectory(audio)
add_subdirectory(images)
add_subdirectory(tokenizers)
