#pragma once

#include "backends/cuda/double/cudnn/record.h"

// The real cuDNN ranks engines and builds plans with no GPU, if it is given a description of one.
namespace weft::test::gpu::cudnn {

/// Sets attribute `name` of a real descriptor to that of an H100.
void describe_device(cudnnBackendDescriptor_t descriptor, Record::Name name);

/// The real engine of `configuration`, with its notes set.
Record engine_of(cudnnBackendDescriptor_t configuration);

int64_t workspace_bytes_of(cudnnBackendDescriptor_t plan);

}  // namespace weft::test::gpu::cudnn
