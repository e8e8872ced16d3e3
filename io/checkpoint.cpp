#include <weft/io/detail/checkpoint_contents.h>
#include <weft/io/detail/safetensors_file.h>

#include <algorithm>

namespace weft::io {

CheckpointParts::CheckpointParts(std::initializer_list<detail::CheckpointPart> parts) : parts_(parts) {
  if (parts_.empty()) fail("checkpoint: there are no parts; name some, as in {{\"model\", model}}");
  for (const detail::CheckpointPart& part : parts_) {
    if (part.name.empty() || part.name.find('.') != std::string::npos)
      fail("checkpoint: a part is named \"", part.name,
           "\"; give it a name that is not empty and has no dot");
    if (std::ranges::count(parts_, part.name, &detail::CheckpointPart::name) > 1)
      fail("checkpoint: two parts are named \"", part.name, "\"; give each a name of its own");
  }
}

void save_checkpoint(const FilePath& path, const CheckpointParts& parts, const Metadata& metadata,
                     const distributed::Group& group) {
  detail::naming_file("save_checkpoint: cannot write", path,
                      [&] { detail::write_checkpoint(path.string(), parts, metadata, group); });
}

Metadata load_checkpoint(const FilePath& path, const CheckpointParts& parts,
                         const distributed::Group& group) {
  return detail::naming_file("load_checkpoint: cannot load", path,
                             [&] { return detail::read_checkpoint(path.string(), parts, group); });
}

}  // namespace weft::io

const std::vector<weft::detail::CheckpointPart>& weft::detail::parts_of(const io::CheckpointParts& parts) {
  return parts.parts_;
}
