#pragma once

#include "backends/cuda/double/cudnn/record.h"

// cuDNN's attention engines cannot be planned without a driver, so the double invents one.
namespace weft::test::gpu::cudnn {

inline constexpr int64_t kAttentionWorkspaceBytes = 1000;

bool is_attention(const Record& graph);

/// An engine with its notes set. A graph that is outside cuDNN's documented support breaks a rule.
Record attention_engine(const Record& graph);

}  // namespace weft::test::gpu::cudnn
