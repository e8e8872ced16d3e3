#pragma once

#include <weft/nn/batch_norm.h>
#include <weft/nn/convolution.h>

#include <vector>

namespace weft::models {

struct UNetConfig {
  int64_t in_channels = 1;
  int64_t classes = 2;
  /// The channels at full resolution. Each level below has twice those of the one above.
  int64_t base_width = 32;
  /// How many times the image is halved.
  int64_t depth = 4;
  /// For every block.
  nn::BatchNormOptions norm = {.eps = 1e-4, .momentum = 0.01};
};

/// A segmentation network (Ronneberger et al., 2015), with padded convolutions and batch normalization.
class UNet {
 public:
  /// Twice: a 3x3 convolution, batch normalization and ReLU.
  struct Block {
    nn::Conv2d conv1;
    nn::BatchNorm norm1;
    nn::Conv2d conv2;
    nn::BatchNorm norm2;

    Tensor operator()(const Tensor& x) const;
  };

  UNet(const UNetConfig& config, const Rngs& rngs);

  /// From images [batch, height, width, in_channels] of any size to logits [batch, height, width, classes].
  Tensor operator()(const Tensor& images) const;

  Block stem;
  std::vector<Block> downs;              // each after a 2x2 max pool
  std::vector<nn::ConvTranspose2d> ups;  // from the lowest level
  std::vector<Block> merges;             // of each upsampled image and the skip connection of its level
  nn::Conv2d head;

  WEFT_MODULE(UNet, stem, downs, ups, merges, head)
};

}  // namespace weft::models
