#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/core/ops/pooling.h>
#include <weft/models/unet.h>

#include <algorithm>

namespace weft::models {
namespace {

constexpr std::string_view kName = "UNet";
constexpr int64_t kMostChannels = int64_t{1} << 24;

const UNetConfig& checked(const UNetConfig& config) {
  detail::require_size(kName, "in_channels", config.in_channels);
  detail::require_size(kName, "classes", config.classes);
  detail::require_size(kName, "base_width", config.base_width);
  if (config.depth < 0) fail(kName, ": depth is ", config.depth, "; it must be 0 or more");
  if (config.base_width > kMostChannels >> std::min<int64_t>(config.depth, 32)) {
    fail(kName, ": base_width ", config.base_width, " doubled ", config.depth, " times is more than ",
         kMostChannels, " channels; lower base_width or depth");
  }
  return config;
}

nn::Conv2d make_conv(int64_t inputs, int64_t outputs, const Rngs& rngs) {
  return {inputs, outputs, 3, rngs, {.padding = 1}};
}

UNet::Block make_block(int64_t inputs, int64_t outputs, const UNetConfig& config, const Rngs& rngs) {
  return {.conv1 = make_conv(inputs, outputs, rngs),
          .norm1 = {outputs, config.norm},
          .conv2 = make_conv(outputs, outputs, rngs),
          .norm2 = {outputs, config.norm}};
}

/// An axis that is down to one pixel stays so.
Tensor halve(const Tensor& x) {
  return max_pool(x, {std::min<int64_t>(x.shape(1), 2), std::min<int64_t>(x.shape(2), 2)});
}

/// `x` with the size of `skip`, which differs by one where that is odd.
Tensor fit_to(const Tensor& skip, const Tensor& x) {
  const Tensor cropped = x[{Slice{}, Slice{.stop = skip.shape(1)}, Slice{.stop = skip.shape(2)}}];
  const int64_t rows = skip.shape(1) - cropped.shape(1);
  const int64_t columns = skip.shape(2) - cropped.shape(2);
  return rows + columns == 0 ? cropped : pad(cropped, {{0, 0}, {0, rows}, {0, columns}, {0, 0}});
}

}  // namespace

Tensor UNet::Block::operator()(const Tensor& x) const { return relu(norm2(conv2(relu(norm1(conv1(x)))))); }

UNet::UNet(const UNetConfig& config, const Rngs& rngs)
    : stem(make_block(checked(config).in_channels, config.base_width, config, rngs)),
      head(make_conv(config.base_width, config.classes, rngs)) {
  int64_t width = config.base_width;
  for (int64_t level = 0; level < config.depth; ++level, width *= 2)
    downs.push_back(make_block(width, 2 * width, config, rngs));
  for (; width > config.base_width; width /= 2) {
    ups.push_back({width, width / 2, 2, rngs, {.stride = 2}});
    merges.push_back(make_block(width, width / 2, config, rngs));
  }
}

Tensor UNet::operator()(const Tensor& images) const {
  detail::require_floating(kName, "images", images);
  if (images.rank() != 4 || images.shape(-1) != stem.conv1.in_channels()) {
    fail(kName, ": got images of shape ", images.shape(), " but needs [batch, height, width, ",
         stem.conv1.in_channels(), "]");
  }
  Tensor x = stem(images);
  std::vector<Tensor> skips;
  for (const Block& down : downs) {
    skips.push_back(x);
    x = down(halve(x));
  }
  for (size_t level = 0; level < ups.size(); ++level, skips.pop_back())
    x = merges[level](concatenate({fit_to(skips.back(), ups[level](x)), skips.back()}, -1));
  return head(x);
}

}  // namespace weft::models
