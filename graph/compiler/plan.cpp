#include <weft/graph/compiler/free_space.h>
#include <weft/graph/compiler/handed_on.h>
#include <weft/graph/compiler/kernel_info.h>
#include <weft/graph/compiler/overlap.h>
#include <weft/graph/compiler/plan.h>
#include <weft/graph/compiler/stage_timer.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_set>

namespace weft::detail {
namespace {

using Role = BufferInfo::Role;
using HandedOn = std::unordered_map<BufferId, BufferId>;

/// Positions in the list of steps.
struct Lifetime {
  static constexpr int64_t kNever = -1;

  int64_t first_write = kNever;
  int64_t last_use = kNever;
};

std::vector<Lifetime> lifetimes_of(const Program& program) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (int64_t now = 0; const Step& step : program.steps) {
    for (const View& view : step.inputs) {
      if (view.buffer != kCountingBuffer) lifetimes[view.buffer].last_use = now;
    }
    for (const View& view : step.outputs) {
      Lifetime& lifetime = lifetimes[view.buffer];
      if (lifetime.first_write == Lifetime::kNever) lifetime.first_write = now;
      lifetime.last_use = now;
    }
    ++now;
  }
  return lifetimes;
}

/// Whether `written` may have the address of `read` during `step`: a loop must read each element just where
/// it is about to write, and a cond must hand it on.
bool can_overwrite(const Step& step, BufferId read, BufferId written, const HandedOn& handed_on) {
  if (!step.kernel) return handed_on.contains(written) && handed_on.at(written) == read;
  const auto target = std::ranges::find(step.outputs, written, &View::buffer);
  if (step.kernel->reduction && target + 1 == step.outputs.end()) return false;
  return std::ranges::all_of(step.inputs, [&](const View& view) {
    if (view.buffer != read) return true;
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      if (view.shape[axis] > 1 && view.strides[axis] != target->strides[axis]) return false;
    }
    return view.offset == target->offset && size_of(view.dtype) == size_of(target->dtype);
  });
}

/// Moves each check_indices, with all that it needs, ahead of the other steps. Otherwise one layer's check
/// would come after an earlier layer's scatter, which could then not write to its variable in place.
void check_indices_first(Program& program) {
  std::vector<bool> is_needed(program.buffers.size());
  std::vector<Step> early;
  std::vector<Step> late;
  for (Step& step : program.steps | std::views::reverse) {
    const bool is_early =
        (step.op != nullptr && step.op->id == Op::check_indices) ||
        std::ranges::any_of(step.outputs, [&](const View& view) { return is_needed[view.buffer]; });
    for (const View& view : step.inputs) {
      if (is_early && view.buffer != kCountingBuffer) is_needed[view.buffer] = true;
    }
    // A buffer that several steps fill moves as a whole, so that its writes keep their order.
    for (const View& view : step.outputs) is_needed[view.buffer] = is_needed[view.buffer] || is_early;
    (is_early ? early : late).push_back(std::move(step));
  }
  std::move(late.rbegin(), late.rend(), std::move(early.rbegin(), early.rend(), program.steps.begin()));
}

/// An output that cannot be written over its input in time is built in the arena and copied there at the end.
void make_donations_safe(Program& program, std::span<const Donation> donations, const HandedOn& handed_on) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  int64_t last_check = Lifetime::kNever;
  for (int64_t now = 0; now < std::ssize(program.steps); ++now) {
    const Step& step = program.steps[now];
    if (step.op != nullptr && can_fail(*step.op, step.attrs)) last_check = now;
  }
  std::vector<BufferId> output_buffers(program.buffers.size());
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    if (program.buffers[id].role == Role::output) output_buffers[program.buffers[id].position] = id;
  }

  for (const Donation& donation : donations) {
    const BufferId input = donation.input;
    const BufferId output = output_buffers[donation.output];
    const int64_t write = lifetimes[output].first_write;
    const int64_t read = lifetimes[input].last_use;
    if (write == Lifetime::kNever) continue;
    // A branch writes what it hands on only after its own checks, having been planned here too.
    const bool is_past_checks = write > last_check || (write == last_check && handed_on.contains(output));
    if (is_past_checks &&
        (read < write || (read == write && can_overwrite(program.steps[write], input, output, handed_on))))
      continue;

    const BufferId destination = program.add_buffer(BufferInfo(program.buffers[output]));
    program.buffers[output].role = Role::temporary;
    const int64_t bytes = program.buffers[output].bytes;
    const TensorType words =
        bytes % 4 == 0 ? TensorType{{bytes / 4}, DType::u32} : TensorType{{bytes}, DType::u8};
    program.add_copy(View::dense(output, words), View::dense(destination, words));
  }
}

class Planner {
 public:
  Planner(Plan& plan, const HandedOn& handed_on, bool reuse)
      : plan_(plan),
        handed_on_(handed_on),
        reuse_(reuse),
        lifetimes_(lifetimes_of(plan.program)),
        holds_memory_(lifetimes_.size()) {}

  void run() {
    plan_.offsets.resize(lifetimes_.size());
    for (const Step& step : plan_.program.steps) {
      // Inputs are released only after the outputs are placed: a kernel keeps reading them while it writes.
      for (const View& view : step.outputs) place(view.buffer, step);
      for (const View& view : step.inputs) release_if_dead(view.buffer);
      for (const View& view : step.outputs) release_if_dead(view.buffer);
      ++now_;
    }
    plan_.arena_bytes = space_.extent();
  }

 private:
  int64_t bytes_of(BufferId buffer) const { return plan_.program.buffers[buffer].bytes; }

  bool dies_now(BufferId buffer) const {
    return reuse_ && buffer != kCountingBuffer && holds_memory_[buffer] &&
           lifetimes_[buffer].last_use == now_;
  }

  void place(BufferId buffer, const Step& step) {
    if (plan_.program.buffers[buffer].role != Role::temporary || lifetimes_[buffer].first_write != now_)
      return;
    const auto donor = std::ranges::find_if(step.inputs, [&](const View& input) {
      return dies_now(input.buffer) && bytes_of(input.buffer) == bytes_of(buffer) &&
             can_overwrite(step, input.buffer, buffer, handed_on_);
    });
    if (donor != step.inputs.end()) {
      holds_memory_[donor->buffer] = false;
      plan_.offsets[buffer] = plan_.offsets[donor->buffer];
    } else {
      plan_.offsets[buffer] = space_.take(bytes_of(buffer));
    }
    holds_memory_[buffer] = true;
  }

  void release_if_dead(BufferId buffer) {
    if (!dies_now(buffer)) return;
    holds_memory_[buffer] = false;
    space_.give_back(plan_.offsets[buffer], bytes_of(buffer));
  }

  Plan& plan_;
  const HandedOn& handed_on_;
  bool reuse_;
  std::vector<Lifetime> lifetimes_;
  std::vector<bool> holds_memory_;
  FreeSpace space_;
  int64_t now_ = 0;
};

/// The temporaries of the step during which they add up to the most.
std::vector<BufferId> alive_at_peak(const Program& program, std::span<const Lifetime> lifetimes) {
  std::vector<BufferId> temporaries;
  std::vector<int64_t> bytes_by_step(program.steps.size() + 1);  // at first, the change from the step before
  for (BufferId id = 0; id < std::ssize(lifetimes); ++id) {
    if (program.buffers[id].role != Role::temporary || lifetimes[id].first_write == Lifetime::kNever)
      continue;
    temporaries.push_back(id);
    bytes_by_step[lifetimes[id].first_write] += program.buffers[id].bytes;
    bytes_by_step[lifetimes[id].last_use + 1] -= program.buffers[id].bytes;
  }
  std::partial_sum(bytes_by_step.begin(), bytes_by_step.end(), bytes_by_step.begin());
  const int64_t peak = std::ranges::max_element(bytes_by_step) - bytes_by_step.begin();
  std::erase_if(temporaries, [&](BufferId id) {
    return lifetimes[id].first_write > peak || lifetimes[id].last_use < peak;
  });
  return temporaries;
}

/// Buffers have no types, so each is given that of the first view of all of it, or failing that a flat one.
std::vector<TensorType> buffer_types(const Program& program) {
  std::vector<TensorType> types(program.buffers.size());
  std::vector<bool> is_known(program.buffers.size());
  const auto learn_from = [&](const View& view) {
    if (view.buffer == kCountingBuffer || is_known[view.buffer]) return;
    const int64_t elements = program.buffers[view.buffer].bytes / size_of(view.dtype);
    is_known[view.buffer] = view.is_dense() && view.shape.elements() == elements;
    types[view.buffer] = {is_known[view.buffer] ? view.shape : Shape{elements}, view.dtype};
  };
  for (const Step& step : program.steps) {
    std::ranges::for_each(step.inputs, learn_from);
    std::ranges::for_each(step.outputs, learn_from);
  }
  return types;
}

}  // namespace

Plan plan_memory(Program program, const CompileOptions& options) {
  const StageTimer timer(&StageSeconds::plan);
  const auto is_check = [](const Step& step) {
    return step.op != nullptr && step.op->id == Op::check_indices;
  };
  const auto has_an_effect = [](const Step& step) {
    return step.op != nullptr && has_effect(*step.op, step.attrs);
  };
  if (std::ranges::any_of(program.steps, is_check) && std::ranges::none_of(program.steps, has_an_effect)) {
    check_indices_first(program);
  }
  overlap_collectives(program);
  const HandedOn handed_on = handed_on_buffers(program);
  make_donations_safe(program, options.donations, handed_on);
  Plan plan{.program = std::move(program)};
  Planner(plan, handed_on, options.optimize).run();
  return plan;
}

std::vector<MemoryUse> largest_buffers(const Plan& plan) {
  const Program& program = plan.program;
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  const std::vector<TensorType> types = buffer_types(program);
  std::vector<MemoryUse> uses;
  for (const BufferId id : alive_at_peak(program, lifetimes)) {
    const Step& writer = program.steps[lifetimes[id].first_write];
    if (writer.bodies.empty() || writer.outputs.back().buffer != id) {
      uses.push_back({program.buffers[id].bytes, concat(types[id], " from ", info_of(writer).name)});
      continue;
    }
    const auto roomiest = std::ranges::max_element(writer.bodies, {}, &Plan::arena_bytes);
    for (const auto& [bytes, description] : largest_buffers(**roomiest))
      uses.push_back({bytes, concat(description, " in ", writer.op->name)});
  }
  std::ranges::stable_sort(uses, std::greater{}, &MemoryUse::bytes);
  return uses;
}

std::string to_string(const Plan& plan) {
  std::string text = concat(plan.program, "memory {\n");
  for (size_t id = 0; id < plan.offsets.size(); ++id) {
    const auto [role, position, bytes] = plan.program.buffers[id];
    const std::string where = role == Role::temporary
                                  ? concat("at ", plan.offsets[id])
                                  : concat(role == Role::input ? "input " : "output ", position);
    text += concat("  b", id, ": ", bytes, " bytes, ", where, '\n');
  }
  text += concat("  arena: ", plan.arena_bytes, " bytes\n}\n");
  std::unordered_set<const Plan*> printed;  // the steps of a called body share theirs
  for (const Step& step : plan.program.steps) {
    const std::vector<Subgraph> names = subgraphs_of(step.attrs);
    for (size_t i = 0; i < step.bodies.size(); ++i) {
      if (printed.insert(step.bodies[i].get()).second) text += concat(names[i], ":\n", *step.bodies[i]);
    }
  }
  return text;
}

}  // namespace weft::detail
