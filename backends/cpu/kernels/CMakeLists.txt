target_sources(weft PRIVATE
  attention_backward.cpp
  attention_blocks.cpp
  attention_forward.cpp
  block_copy.cpp
  block_product.cpp
  cross_entropy.cpp
  dot_products.cpp
  matmul.cpp
  norm.cpp
  onednn_product.cpp
  onednn_threadpool.cpp
  plain_product.cpp
  score_blocks.cpp
  softmax.cpp
  thin_product.cpp
  tiled_product.cpp
)
