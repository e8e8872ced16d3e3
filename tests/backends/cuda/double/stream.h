#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string_view>

// Work runs as late as the rules allow: when the host waits for it. So a missing wait, or a host buffer that
// is reused too early, gives a wrong result every time.
namespace weft::test::gpu {

/// Queues `work`, or records it if `stream` is being captured, and then runs it at each launch of the graph.
/// It must hold by value all that the real call reads before it returns: descriptors, scalars on the host,
/// addresses. `name` is for reports.
void enqueue(cudaStream_t stream, std::string_view name, std::function<void()> work);

/// Requires a stream that `cudaStreamCreateWithFlags` made. The legacy default stream is not one.
void require_stream(cudaStream_t stream);

/// For a call that a graph cannot record. Breaking this rule spoils the capture, as on a GPU.
void require_no_capture(cudaStream_t stream);

/// For a call that is unsafe while any stream is being captured, such as one that allocates.
void require_no_capture();

/// Runs all that is queued. False if any of it broke a rule, which has been reported.
bool drain(cudaStream_t stream);

}  // namespace weft::test::gpu
