#include <weft/core/ir/trace.h>
#include <weft/core/lru_cache.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/replay.h>
#include <weft/graph/transforms/stage.h>
#include <weft/graph/transforms/supervise.h>

#include <algorithm>
#include <chrono>
#include <mutex>

namespace weft::detail {
namespace {

struct CachedExecutable {
  Device device;
  Graph graph;
  CompileOptions options;
  std::shared_ptr<const Executable> executable;
};

struct CachedTrace {
  const std::type_info* types;
  Device default_device;
  Signature signature;
  Bindings bindings;
  std::shared_ptr<const Executable> executable;

  bool can_ever_fit_again() const {
    const auto is_live = [](const auto& captured) { return captured.lock() != nullptr; };
    return std::ranges::all_of(bindings.variables, is_live) && std::ranges::all_of(bindings.modes, is_live);
  }
};

using CachedTracePtr = std::shared_ptr<const CachedTrace>;

struct Arena {
  std::shared_ptr<Buffer> buffer;
  int64_t bytes = 0;
  Device device = Device::cpu();

  void* reserve(int64_t needed, Device on) {
    if (!buffer || bytes < needed || device != on) {
      buffer.reset();  // first, so that the old and the new are never both held
      *this = {backend_of(on).allocate(needed), needed, on};
    }
    return buffer->data();
  }
};

/// A call's working memory. Concurrent calls lease one each, and all of a function's traces share them.
struct Workspace {
  SignatureReader arguments{SignatureReader::Purpose::key};
  Replayer replayer;
  Arena arena;
};

}  // namespace

struct JitCache::Impl {
  explicit Impl(const JitOptions& given)
      : options(given), traces(given.cache_size), executables(given.cache_size) {}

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
      if (!arguments.matches(cached->signature)) return false;
      capture_change = workspace.replayer.bind(cached->bindings, arguments);
      return !capture_change;
    };

    const std::scoped_lock lock(mutex);
    if (const CachedTracePtr* found = traces.find(hash, fits)) return *found;

    const auto start = std::chrono::steady_clock::now();
    workspace.replayer.release();
    stats.last_reason = capture_change ? std::string(*capture_change) : explain_miss(call, arguments);
    ++stats.traces;
    traces.erase_if([](const CachedTracePtr& cached) { return !cached->can_ever_fit_again(); });
    Signature signature = arguments.signature();
    auto [graph, bindings] = stage(call, arguments);
    auto executable = find_or_compile(std::move(graph), bindings);
    const CachedTracePtr traced = std::make_shared<const CachedTrace>(CachedTrace{
        &call.types, default_device(), std::move(signature), std::move(bindings), std::move(executable)});
    stats.compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

    workspace.arguments.read(call.arguments);
    if (!fits(traced)) {
      fail("jit: while the function was traced, ",
           capture_change.value_or("it changed an argument through a capture"),
           "; inside a transform only the values of variables may change, through assign");
    }
    return traces.insert(hash, traced);
  }

  std::string explain_miss(const JitCall& call, const SignatureReader& arguments) const {
    const CachedTracePtr* latest = traces.most_recent();
    if (latest == nullptr) return "first call";
    if (*(*latest)->types != call.types) return "the arguments' C++ types changed";
    const auto difference = arguments.compare(call.arguments, (*latest)->signature);
    if (!difference) return "the default device changed";
    return concat(locate_argument(difference->tree, difference->path), ": ", difference->change);
  }

  std::shared_ptr<const Executable> find_or_compile(Graph graph, const Bindings& bindings) {
    CompileOptions wanted{bindings.donations, options.optimize};
    const uint64_t hash = hash_of(graph);
    const CachedExecutable* found = executables.find(hash, [&](const CachedExecutable& cached) {
      return cached.device == bindings.device && cached.options == wanted && cached.graph == graph;
    });
    if (found != nullptr) return found->executable;

    Backend& backend = backend_of(bindings.device);
    auto executable = backend.compile(backend.lower(graph), wanted);
    ++stats.compiles;
    return executables.insert(hash, {bindings.device, std::move(graph), std::move(wanted), executable})
        .executable;
  }

  const JitOptions options;
  // Held while tracing, so that threads that arrive together trace once. The function may ask for its stats.
  std::recursive_mutex mutex;
  LruCache<CachedTracePtr> traces;
  LruCache<CachedExecutable> executables;
  std::vector<std::unique_ptr<Workspace>> idle;
  JitStats stats;
};

JitCache::JitCache(const JitOptions& options) : impl_(std::make_unique<Impl>(options)) {
  if (options.cache_size < 1) fail("jit: cache_size is ", options.cache_size, ", but must be 1 or more");
}

JitCache::~JitCache() = default;

void JitCache::run(const JitCall& call, FunctionRef<void(const void*, Rebuilder&)> deliver) {
  const auto workspace = impl_->lease();
  workspace->arguments.read(call.arguments);
  const CachedTracePtr traced = impl_->find_or_trace(call, *workspace);
  void* arena = workspace->arena.reserve(traced->executable->arena_bytes(), traced->bindings.device);
  workspace->replayer.run(traced->bindings, workspace->arguments, *traced->executable, arena, deliver);
}

Traced JitCache::trace(const JitCall& call) const {
  if (inside_transform()) fail("jit: trace() was called inside another transform; call it outside");
  SignatureReader arguments(SignatureReader::Purpose::key);
  arguments.read(call.arguments);
  auto [graph, bindings] = stage(call, arguments);
  return Traced(std::make_shared<const Stage>(
      Stage{bindings.device, {bindings.donations, impl_->options.optimize}, {.graph = std::move(graph)}}));
}

JitStats JitCache::stats() const {
  const std::scoped_lock lock(impl_->mutex);
  return impl_->stats;
}

bool inside_transform() { return Trace::current() != nullptr; }

}  // namespace weft::detail
