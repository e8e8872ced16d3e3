#include <weft/nn/sequential.h>

namespace weft::nn {

Sequential::Sequential(std::initializer_list<Listed> layers) {
  layers_.reserve(layers.size());
  for (const Listed& listed : layers) layers_.push_back(std::move(listed.layer_));
}

Sequential& Sequential::operator=(Sequential&& other) noexcept {
  Sequential incoming(std::move(other));  // first, because `other` may be one of the layers
  layers_.swap(incoming.layers_);
  mark_ = std::move(incoming.mark_);
  return *this;
}

std::span<Sequential::Layer> Sequential::layers() {
  mark_.note_use();
  return layers_;
}

std::span<const Sequential::Layer> Sequential::layers() const {
  mark_.note_use();
  return layers_;
}

Tensor Sequential::operator()(const Tensor& x) const {
  Tensor y = x;
  for (const Layer& layer : layers()) y = layer(y);
  return y;
}

int64_t Sequential::size() const { return std::ssize(layers()); }

size_t Sequential::offset_of(int64_t position) const {
  const int64_t count = size();
  if (count == 0)
    fail("Sequential: there is no layer ", position, ", as it is empty; add layers with push_back");
  if (position < -count || position >= count) {
    fail("Sequential: there is no layer ", position, "; its positions run from ", -count, " to ", count - 1);
  }
  return position < 0 ? position + count : position;
}

void Sequential::push_back(Layer layer) { insert(size(), std::move(layer)); }

void Sequential::insert(int64_t position, Layer layer) {
  layers_.insert(position == size() ? layers_.end() : layers_.begin() + offset_of(position),
                 std::move(layer));
  mark_.note_edit();
}

Sequential::Layer Sequential::remove(int64_t position) {
  const auto place = layers_.begin() + offset_of(position);
  Layer removed = std::move(*place);
  layers_.erase(place);
  mark_.note_edit();
  return removed;
}

void Sequential::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  detail::walk(layers_, visitor, path);
}

Sequential Sequential::weft_rebuild(detail::Rebuilder& rebuilder) const {
  Sequential copy;
  copy.layers_ = detail::rebuild(layers_, rebuilder);
  return copy;
}

}  // namespace weft::nn
