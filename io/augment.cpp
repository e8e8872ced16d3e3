#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/indexing.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/movement.h>
#include <weft/io/augment.h>

namespace weft::detail {
namespace {

/// [height, width], which all must share.
Shape plane_of(std::string_view op, const std::vector<Tensor>& images) {
  if (images.empty()) fail(op, ": got no tensor");
  for (const Tensor& image : images) {
    if (image.rank() < 2) {
      fail(op, ": got a tensor of shape ", image.shape(), ", but takes only images, [height, width, ...]");
    }
    if (image.shape().slice(0, 2) != images.front().shape().slice(0, 2)) {
      fail(op, ": got images of shapes ", images.front().shape(), " and ", image.shape(),
           "; their heights and widths must agree");
    }
  }
  return images.front().shape().slice(0, 2);
}

/// The rows and the columns that a window leaves over.
Shape margins_of(std::string_view op, const std::vector<Tensor>& images, const Shape& window) {
  const Shape plane = plane_of(op, images);
  if (window[0] < 1 || window[1] < 1 || window[0] > plane[0] || window[1] > plane[1]) {
    fail(op, ": cannot cut a window of ", window, " from an image of ", plane,
         "; choose one that fits, or pad the image first");
  }
  return {plane[0] - window[0], plane[1] - window[1]};
}

}  // namespace

std::vector<Tensor> random_crop_all(const Tensor& key, std::vector<Tensor> images, int64_t height,
                                    int64_t width) {
  const Shape window{height, width};
  const Shape margins = margins_of("random_crop", images, window);
  const DeviceScope scope(key.device());
  for (const int axis : {0, 1}) {
    // The offset stays a tensor, so that one compiled op serves every window.
    const Tensor kept =
        random::randint(random::fold_in(key, axis), {}, 0, margins[axis] + 1) + arange(window[axis]);
    for (Tensor& image : images) image = take(image, kept, axis);
  }
  return images;
}

std::vector<Tensor> center_crop_all(std::vector<Tensor> images, int64_t height, int64_t width) {
  const Shape margins = margins_of("center_crop", images, {height, width});
  const int64_t top = margins[0] / 2;
  const int64_t left = margins[1] / 2;
  for (Tensor& image : images) image = image[{Slice{top, top + height}, Slice{left, left + width}}];
  return images;
}

std::vector<Tensor> random_flip_all(const Tensor& key, std::vector<Tensor> images, const Axes& axes) {
  for (const int axis : resolve_axes("random_flip", axes, plane_of("random_flip", images))) {
    // 0 and 1 are the crop's, so a key that is used for both still gives independent draws.
    const Tensor mirrored = random::bernoulli(random::fold_in(key, 2 + axis), {}, 0.5);
    for (Tensor& image : images) image = where(mirrored, flip(image, axis), image);
  }
  return images;
}

}  // namespace weft::detail
