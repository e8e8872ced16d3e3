#pragma once

#include <weft/io/dataset.h>

#include <cstdint>
#include <vector>

namespace weft::detail {
std::vector<Tensor> random_crop_all(const Tensor& key, std::vector<Tensor> images, int64_t height,
                                    int64_t width);
std::vector<Tensor> center_crop_all(std::vector<Tensor> images, int64_t height, int64_t width);
std::vector<Tensor> random_flip_all(const Tensor& key, std::vector<Tensor> images, const Axes& axes);
}  // namespace weft::detail

// `images` is one image [height, width, ...], or a struct or pair of them, such as a picture and its mask.
// Those must agree in height and width, and are treated alike. These work under `jit` and `vmap` too.
namespace weft::io {

/// A window of `height` by `width`, equally likely to be anywhere within the image.
template <class Images>
Images random_crop(const Tensor& key, const Images& images, int64_t height, int64_t width) {
  return detail::with_tensors(
      images, detail::random_crop_all(key, detail::tensors_of(detail::tree_ref(images)), height, width));
}

/// The window in the middle; an odd margin is wider at the bottom and the right.
template <class Images>
Images center_crop(const Images& images, int64_t height, int64_t width) {
  return detail::with_tensors(
      images, detail::center_crop_all(detail::tensors_of(detail::tree_ref(images)), height, width));
}

/// Mirrors each of `axes` half of the time: 1 swaps left and right, and 0 top and bottom.
template <class Images>
Images random_flip(const Tensor& key, const Images& images, const Axes& axes = 1) {
  return detail::with_tensors(
      images, detail::random_flip_all(key, detail::tensors_of(detail::tree_ref(images)), axes));
}

}  // namespace weft::io
