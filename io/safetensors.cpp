#include <weft/io/detail/safetensors_file.h>
#include <weft/io/safetensors.h>

namespace weft::io {

using namespace detail;

void save_safetensors(const FilePath& path, const State& state, const Metadata& metadata) {
  naming_file("save_safetensors: cannot write", path, [&] {
    const SafetensorsLayout layout = lay_out_safetensors(state, metadata);
    AtomicFile file(path.string());
    file.write(std::as_bytes(std::span(layout.start)));
    for (const State::Entry* entry : layout.entries) {
      with_host_bytes(*entry, [&](std::span<const std::byte> bytes) { file.write(bytes); });
    }
    file.commit();
  });
}

State load_safetensors(const FilePath& path) {
  return naming_file("load_safetensors: cannot read", path, [&] {
    const InputFile file(path.string());
    const SafetensorsReader reader(file);
    require_room_for(file.size());
    State state;
    for (const StoredTensor& stored : reader.header().tensors) state.set(stored.name, reader.read(stored));
    return state;
  });
}

Metadata load_safetensors_metadata(const FilePath& path) {
  return naming_file("load_safetensors_metadata: cannot read", path, [&] {
    const InputFile file(path.string());
    return SafetensorsReader(file).header().metadata;
  });
}

}  // namespace weft::io
