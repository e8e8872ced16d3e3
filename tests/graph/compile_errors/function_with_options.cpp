#include <weft/core/ops/activations.h>
#include <weft/nn/sequential.h>

weft::nn::Sequential layers() { return {weft::relu, weft::leaky_relu}; }
