#include <weft/optim/transformation.h>

#include <algorithm>

namespace weft {

void detail::store_slots(TreeRef updated, std::span<Tensor> slots) {
  const std::vector<Tensor> tensors = tensors_of(updated);
  if (tensors.size() != slots.size()) {
    fail("per_tensor: init made ", slots.size(), " slots, but update left ", tensors.size(),
         "; give every slot a value in init, and keep them all");
  }
  std::ranges::copy(tensors, slots.begin());
}

namespace optim {

void Transformation::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("length", std::ssize(links_), path);
  for (int64_t position = 0; const auto& link : links_) link->walk(visitor, detail::Path(path, position++));
}

Transformation Transformation::weft_rebuild(detail::Rebuilder& rebuilder) const {
  Links copies;
  copies.reserve(links_.size());
  for (const auto& link : links_) copies.push_back(link->rebuild(rebuilder));
  return Transformation(std::move(copies));
}

Transformation chain(const std::vector<Transformation>& parts) {
  Transformation::Links links;
  for (const Transformation& part : parts)
    links.insert(links.end(), part.links().begin(), part.links().end());
  return Transformation(std::move(links));
}

}  // namespace optim
}  // namespace weft
