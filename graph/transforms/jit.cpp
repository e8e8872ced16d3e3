#include <weft/core/autocast.h>
#include <weft/core/clock.h>
#include <weft/core/ir/trace.h>
#include <weft/core/lru_cache.h>
#include <weft/graph/compiler/stage_timer.h>
#include <weft/graph/transforms/arena.h>
#include <weft/graph/transforms/drift.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/memory_limit.h>
#include <weft/graph/transforms/replay.h>
#include <weft/graph/transforms/retrace_monitor.h>
#include <weft/graph/transforms/stage.h>
#include <weft/graph/transforms/supervise.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

namespace weft::detail {
namespace {

/// A graph as it was traced, with its executable.
using CompiledGraph = std::shared_ptr<const Stage>;

struct CachedTrace {
  const std::type_info* types;
  Device default_device;
  DType products;
  Signature signature;
  Bindings bindings;
  CompiledGraph compiled;
  int64_t arena_allowance;

  bool can_ever_fit_again() const {
    const auto is_live = [](const auto& captured) { return captured.lock() != nullptr; };
    return std::ranges::all_of(bindings.variables, is_live) && std::ranges::all_of(bindings.modes, is_live);
  }
};

using CachedTracePtr = std::shared_ptr<const CachedTrace>;

/// A call's working memory. Concurrent calls lease one each, and all of a function's traces share them.
struct Workspace {
  SignatureReader arguments{SignatureReader::Purpose::key};
  Replayer replayer;
  Arena arena;
};

}  // namespace

struct JitCache::Impl {
  Impl(const JitOptions& given, const std::source_location& where)
      : options(given), origin(where), traces(given.cache_size), executables(given.cache_size) {}

  /// A workspace that goes back to the idle ones when it is dropped.
  auto lease() {
    const auto give_back = [this](Workspace* workspace) {
      workspace->replayer.release();
      const std::scoped_lock lock(mutex);
      idle.emplace_back(workspace);
    };
    const std::scoped_lock lock(mutex);
    if (idle.empty()) idle.push_back(std::make_unique<Workspace>());
    std::unique_ptr<Workspace, decltype(give_back)> leased(idle.back().release(), give_back);
    idle.pop_back();
    return leased;
  }

  /// A trace that fits the call, with its captures bound in `workspace`.
  CachedTracePtr find_or_trace(const JitCall& call, Workspace& workspace) {
    const SignatureReader& arguments = workspace.arguments;
    const uint64_t hash = arguments.hash();
    std::optional<std::string_view> capture_change;
    const auto fits = [&](const CachedTracePtr& cached) {
      if (*cached->types != call.types || cached->default_device != default_device()) return false;
      if (cached->products != product_dtype() || !arguments.matches(cached->signature)) return false;
      capture_change = workspace.replayer.bind(cached->bindings, arguments);
      return !capture_change;
    };
    const auto bind_after_tracing = [&](const CachedTracePtr& traced) {
      workspace.arguments.read(call.arguments);
      if (fits(traced)) return;
      fail("jit: while the function was traced, ",
           capture_change.value_or("it changed an argument through a capture"),
           "; inside a transform only the values of variables may change, through assign");
    };

    const std::scoped_lock lock(mutex);
    forget_if_settings_changed();
    if (const CachedTracePtr* found = traces.find(hash, fits)) {
      CachedTracePtr cached = *found;
      if (options.check_captures) [[unlikely]] {
        check_captures(call, workspace, *cached);
        bind_after_tracing(cached);
      }
      return cached;
    }

    const TraceReason reason =
        capture_change ? TraceReason{.change = std::string(*capture_change)} : explain_miss(call, arguments);
    const CachedTracePtr traced = trace_and_compile(call, workspace, reason);
    bind_after_tracing(traced);
    return traces.insert(hash, traced);
  }

  void forget_if_settings_changed() {
    if (const uint32_t now = settings_version(); std::exchange(settings, now) == now) return;
    traces = LruCache<CachedTracePtr>(options.cache_size);
    executables = LruCache<CompiledGraph>(options.cache_size);
  }

  TraceReason explain_miss(const JitCall& call, const SignatureReader& arguments) const {
    const CachedTracePtr* latest = traces.most_recent();
    if (latest == nullptr) return {.change = "first call"};
    if (*(*latest)->types != call.types) return {.change = "the arguments' C++ types changed"};
    if ((*latest)->products != product_dtype())
      return {.change = concat("autocast changed from ", (*latest)->products, " to ", product_dtype())};
    const auto difference = arguments.compare(call.arguments, (*latest)->signature);
    if (!difference) return {.change = "the default device changed"};
    return {locate_argument(difference->tree, difference->path), difference->change};
  }

  CachedTracePtr trace_and_compile(const JitCall& call, Workspace& workspace, const TraceReason& reason) {
    const bool is_retrace = traces.most_recent() != nullptr;
    if (is_retrace && options.on_retrace == OnRetrace::fail) {
      fail("jit: ", name(), " would be traced again (", reason, "), but on_retrace is OnRetrace::fail; ",
           "keep that the same as in the first call, or allow retracing");
    }

    const double start = steady_seconds();
    stats.last_reason = to_string(reason);
    traces.erase_if([](const CachedTracePtr& cached) { return !cached->can_ever_fit_again(); });
    Signature signature = workspace.arguments.signature();
    auto [graph, bindings] = timed(&StageSeconds::trace, [&] { return run_body(call, workspace); });
    CompiledGraph compiled = find_or_compile(std::move(graph), bindings);
    const double end = steady_seconds();
    stats.compile_seconds += end - start;
    const int64_t allowance = arena_allowance(*compiled, options.memory_limit, name());

    if (is_retrace && options.on_retrace == OnRetrace::warn) {
      if (const auto warning = monitor.note(reason, start, end)) warn(*warning);
    }
    return std::make_shared<const CachedTrace>(CachedTrace{&call.types, default_device(), product_dtype(),
                                                           std::move(signature), std::move(bindings),
                                                           std::move(compiled), allowance});
  }

  StagedFunction run_body(const JitCall& call, Workspace& workspace) {
    workspace.replayer.release();
    ++stats.traces;
    return stage(call, workspace.arguments, options);
  }

  CompiledGraph find_or_compile(Graph graph, const Bindings& bindings) {
    CompileOptions wanted{bindings.donations, options.optimize};
    const uint64_t hash = hash_of(graph);
    const CompiledGraph* found = executables.find(hash, [&](const CompiledGraph& cached) {
      return cached->device == bindings.device && cached->options == wanted && cached->closure.graph == graph;
    });
    if (found != nullptr) return *found;

    // The passes that a back end runs within these two time themselves.
    Backend& backend = backend_of(bindings.device);
    const Closure lowered = timed(&StageSeconds::lower, [&] { return backend.lower(graph); });
    auto executable = timed(&StageSeconds::prepare, [&] { return backend.compile(lowered, wanted); });
    ++stats.compiles;
    return executables.insert(
        hash, std::make_shared<const Stage>(Stage{
                  bindings.device, std::move(wanted), {.graph = std::move(graph)}, std::move(executable)}));
  }

  template <class Work>
  std::invoke_result_t<Work> timed(StageField field, const Work& work) {
    const StageTimer timer(field, stats.stage_seconds);
    return work();
  }

  void check_captures(const JitCall& call, Workspace& workspace, const CachedTrace& cached) {
    if (const auto drift =
            find_drift(cached.compiled->closure.graph, cached.bindings, run_body(call, workspace))) {
      fail("jit: the trace of ", name(), " is stale: ", *drift,
           "; captures other than variables and modes are frozen at the trace, so pass what changes as an "
           "argument");
    }
  }

  void warn(std::string_view warning) const {
    const std::string line = concat("weft: warning: jit keeps retracing ", name(), ": ", warning,
                                    ". To silence this, set on_retrace to OnRetrace::allow.\n");
    std::fputs(line.c_str(), stderr);
  }

  std::string name() const { return concat("the function at ", origin.file_name(), ':', origin.line()); }

  const JitOptions options;
  const std::source_location origin;
  // Held while tracing, so that threads that arrive together trace once. The function may ask for its stats.
  std::recursive_mutex mutex;
  uint32_t settings = settings_version();  // those that the two caches were filled under
  LruCache<CachedTracePtr> traces;
  LruCache<CompiledGraph> executables;
  std::vector<std::unique_ptr<Workspace>> idle;
  JitStats stats;
  RetraceMonitor monitor;
};

JitCache::JitCache(const JitOptions& options, const std::source_location& origin)
    : impl_(std::make_unique<Impl>(options, origin)) {
  if (options.cache_size < 1) fail("jit: cache_size is ", options.cache_size, ", but must be 1 or more");
  if (options.memory_limit && *options.memory_limit < 1)
    fail("jit: memory_limit is ", *options.memory_limit,
         ", but must be 1 byte or more; leave it unset for none");
}

JitCache::~JitCache() = default;

void JitCache::run(const JitCall& call, FunctionRef<void(const void*, Rebuilder&)> deliver) {
  const auto workspace = impl_->lease();
  workspace->arguments.read(call.arguments);
  const CachedTracePtr traced = impl_->find_or_trace(call, *workspace);
  const Executable& executable = *traced->compiled->executable;
  void* arena =
      workspace->arena.reserve(executable.arena_bytes(), traced->arena_allowance, traced->bindings.device);
  workspace->replayer.run(traced->bindings, workspace->arguments, executable, arena, deliver);
}

Traced JitCache::trace(const JitCall& call) const {
  if (inside_transform()) fail("jit: trace() was called inside another transform; call it outside");
  SignatureReader arguments(SignatureReader::Purpose::key);
  arguments.read(call.arguments);
  auto [graph, bindings] = stage(call, arguments, impl_->options);
  return Traced(std::make_shared<const Stage>(
      Stage{bindings.device, {bindings.donations, impl_->options.optimize}, {.graph = std::move(graph)}}));
}

JitStats JitCache::stats() const {
  const std::scoped_lock lock(impl_->mutex);
  JitStats stats = impl_->stats;
  if (const CachedTracePtr* latest = impl_->traces.most_recent()) {
    const Stage& compiled = *(*latest)->compiled;
    stats.kernels = compiled.executable->kernel_count();
    stats.arena_bytes = compiled.executable->arena_bytes();
    stats.peak_bytes = compiled.peak_bytes();
  }
  return stats;
}

bool inside_transform() { return Trace::current() != nullptr; }

}  // namespace weft::detail
