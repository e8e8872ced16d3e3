#include <weft/core/backend.h>
#include <weft/distributed/mpi/cores.h>
#include <weft/distributed/mpi/launcher.h>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

namespace weft::detail::mpi {
namespace {

constexpr int kMostThreads = 256;  // that the CPU back end takes

cpu_set_t processors_of(pid_t process) {
  cpu_set_t processors;
  CPU_ZERO(&processors);
  sched_getaffinity(process, sizeof processors, &processors);
  return processors;
}

std::vector<cpu_set_t> processors_by_rank(MPI_Comm host, int ranks) {
  const cpu_set_t own = processors_of(0);
  std::vector<cpu_set_t> all(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, host);
  return all;
}

void bind_all_threads(const cpu_set_t& processors) {
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored))
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof processors, &processors);
}

/// Lifts a binding that the user did not ask for, if it leaves some of mpirun's own processors to no rank, or
/// the user wants more threads than it has room for.
void lift_default_binding(const std::vector<cpu_set_t>& by_rank) {
  if (!has_default_binding()) return;
  const cpu_set_t available = processors_of(getppid());
  const cpu_set_t own = processors_of(0);
  cpu_set_t used = own;
  for (const cpu_set_t& processors : by_rank) CPU_OR(&used, &used, &processors);
  if (CPU_COUNT(&used) < CPU_COUNT(&available) ||
      (is_thread_count_chosen() && thread_count() > CPU_COUNT(&own)))
    bind_all_threads(available);
}

/// Each processor is divided equally between the ranks that may run on it.
int share_of(int rank, const std::vector<cpu_set_t>& by_rank) {
  constexpr double kRoundingError = 1e-6;
  double share = kRoundingError;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    const auto may_use = [&](const cpu_set_t& processors) { return CPU_ISSET(processor, &processors) != 0; };
    if (may_use(by_rank[rank])) share += 1 / static_cast<double>(std::ranges::count_if(by_rank, may_use));
  }
  return std::clamp(static_cast<int>(share), 1, kMostThreads);
}

}  // namespace

void share_cores(MPI_Comm host, const JobPosition& position) {
  const std::vector<cpu_set_t> at_launch = processors_by_rank(host, position.local_size);
  lift_default_binding(at_launch);
  int share = share_of(position.local_rank, processors_by_rank(host, position.local_size));
  if (is_thread_count_chosen()) return;
  // A default below the count of processors is a container's quota of CPU time, which the ranks share too.
  if (thread_count() < CPU_COUNT(&at_launch[position.local_rank]))
    share = std::clamp(thread_count() / position.local_size, 1, share);
  backend_of(Device::cpu()).set_thread_count(share);
}

}  // namespace weft::detail::mpi
