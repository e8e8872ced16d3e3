#include "backends/cuda/double/stream.h"

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/parts.h"

namespace weft::test::gpu {
namespace {

using Clock = std::chrono::steady_clock;

struct Work {
  std::string name;
  std::function<void()> run;
};

using Graph = std::vector<std::shared_ptr<const Work>>;

struct Capture {
  Graph graph;
  bool is_spoilt = false;
};

struct Stream {
  std::deque<std::shared_ptr<const Work>> queue;
  std::optional<Capture> capture;
};

struct Event {
  bool has_timing = false;
  cudaStream_t stream = nullptr;
  /// Null until it is recorded, and then empty until the stream gets there.
  std::shared_ptr<std::optional<Clock::time_point>> time;
};

struct Runtime {
  Handles<cudaStream_t, Stream> streams{"stream"};
  Handles<cudaEvent_t, Event> events{"event"};
  Handles<cudaGraph_t, Graph> recordings{"graph"};
  Handles<cudaGraphExec_t, Graph> graphs{"executable graph"};
};

Runtime& runtime = lasting<Runtime>();

bool run_next(Stream& stream) {
  const std::shared_ptr<const Work> work = std::move(stream.queue.front());
  stream.queue.pop_front();
  try {
    work->run();
    return true;
  } catch (const BrokenRule& broken) {
    report(detail::concat(work->name, ": ", broken.what()));
    return false;
  }
}

/// Runs the event's stream as far as its latest recording.
bool reach(const Event& event) {
  bool succeeds = true;
  while (event.time && !*event.time) succeeds = run_next(runtime.streams[event.stream]) && succeeds;
  return succeeds;
}

void add_events(Vendor& table) {
  table.cudaEventCreateWithFlags = [](cudaEvent_t* event, unsigned flags) {
    *event = runtime.events.add({.has_timing = (flags & cudaEventDisableTiming) == 0});
    return cudaSuccess;
  };
  table.cudaEventRecord = [](cudaEvent_t handle, cudaStream_t stream) {
    require_no_capture(stream);  // CUDA allows it, but the host could then not wait for the event
    Event& event = runtime.events[handle];
    event.stream = stream;
    event.time = std::make_shared<std::optional<Clock::time_point>>();
    enqueue(stream, "cudaEventRecord", [time = event.time] { *time = Clock::now(); });
    return cudaSuccess;
  };
  table.cudaEventSynchronize = [](cudaEvent_t handle) {
    require_no_capture();
    return reach(runtime.events[handle]) ? cudaSuccess : cudaErrorLaunchFailure;
  };
  table.cudaStreamWaitEvent = [](cudaStream_t stream, cudaEvent_t handle, unsigned /*flags*/) {
    require_no_capture(stream);  // CUDA allows it only for an event of the same capture
    const Event& event = runtime.events[handle];
    require(event.time != nullptr, "the event has not been recorded");  // CUDA would wait for nothing
    enqueue(stream, "cudaStreamWaitEvent", [event] { require(reach(event), "the other stream has failed"); });
    return cudaSuccess;
  };
  table.cudaEventElapsedTime = [](float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    const auto time_of = [](const Event& event) {
      require(event.has_timing, "an event was created with cudaEventDisableTiming");
      require(event.time && *event.time, "an event has not been recorded and waited for");
      return **event.time;
    };
    const auto elapsed = time_of(runtime.events[end]) - time_of(runtime.events[start]);
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
    return cudaSuccess;
  };
  table.cudaEventDestroy = [](cudaEvent_t event) {
    runtime.events.remove(event);
    return cudaSuccess;
  };
}

void add_graphs(Vendor& table) {
  table.cudaStreamBeginCapture = [](cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    require_no_capture(stream);
    runtime.streams[stream].capture = Capture();
    return cudaSuccess;
  };
  table.cudaStreamEndCapture = [](cudaStream_t stream, cudaGraph_t* graph) {
    std::optional<Capture> capture = std::exchange(runtime.streams[stream].capture, std::nullopt);
    require(capture.has_value(), "the stream is not being captured");
    *graph = capture->is_spoilt ? nullptr : runtime.recordings.add(std::move(capture->graph));
    return capture->is_spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
  };
  table.cudaGraphInstantiate = [](cudaGraphExec_t* graph, cudaGraph_t recording, auto /*flags*/) {
    *graph = runtime.graphs.add(runtime.recordings[recording]);
    return cudaSuccess;
  };
  table.cudaGraphLaunch = [](cudaGraphExec_t graph, cudaStream_t stream) {
    require_no_capture(stream);
    for (const auto& work : runtime.graphs[graph]) runtime.streams[stream].queue.push_back(work);
    return cudaSuccess;
  };
  table.cudaGraphDestroy = [](cudaGraph_t recording) {
    runtime.recordings.remove(recording);
    return cudaSuccess;
  };
  table.cudaGraphExecDestroy = [](cudaGraphExec_t graph) {
    runtime.graphs.remove(graph);
    return cudaSuccess;
  };
}

}  // namespace

void enqueue(cudaStream_t stream, std::string_view name, std::function<void()> work) {
  require_stream(stream);
  auto& [queue, capture] = runtime.streams[stream];
  auto named = std::make_shared<const Work>(Work{std::string(name), std::move(work)});
  capture ? capture->graph.push_back(std::move(named)) : queue.push_back(std::move(named));
}

void require_stream(cudaStream_t stream) {
  require(stream != nullptr, "the work is on the legacy default stream");
  runtime.streams[stream];
}

void require_no_capture(cudaStream_t stream) {
  require_stream(stream);
  std::optional<Capture>& capture = runtime.streams[stream].capture;
  if (!capture) return;
  capture->is_spoilt = true;
  break_rule("this is not allowed while a stream is being captured");
}

void require_no_capture() {
  for (const auto& [handle, stream] : runtime.streams) require_no_capture(handle);
}

bool drain(cudaStream_t stream) {
  require_no_capture(stream);
  Stream& drained = runtime.streams[stream];
  bool succeeds = true;
  while (!drained.queue.empty()) succeeds = run_next(drained) && succeeds;
  return succeeds;
}

void add_streams(Vendor& table) {
  table.cudaStreamCreateWithFlags = [](cudaStream_t* stream, unsigned /*flags*/) {
    *stream = runtime.streams.add();
    return cudaSuccess;
  };
  table.cudaStreamSynchronize = [](cudaStream_t stream) {
    return drain(stream) ? cudaSuccess : cudaErrorLaunchFailure;
  };
  add_events(table);
  add_graphs(table);
}

}  // namespace weft::test::gpu
