#include <weft/core/text.h>
#include <weft/distributed/mpi/launcher.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>

namespace weft::detail::mpi {
namespace {

// Open MPI's, then MPICH's and Intel's, then srun's. SLURM_NTASKS is left out: a batch script has it too.
constexpr std::array kSizeVariables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};

constexpr std::array kPlacementVariables{
    "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_hwloc_default_cpu_list",
    "PRTE_MCA_rmaps_default_mapping_policy", "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_rmaps_base_mapping_policy"};
constexpr std::array kPlacementOptions{"-bind-to",  "-bindto",        "-map-by",
                                       "-mapby",    "-cpu-set",       "-cpu-list",
                                       "-rankfile", "binding_policy", "mapping_policy"};

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

std::optional<int> number_in(const char* variable) {
  const std::string_view text = is_set(variable) ? std::getenv(variable) : "";
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Launch> find_launch() {
  for (const char* variable : kSizeVariables) {
    if (const std::optional<int> size = number_in(variable))
      return *size > 1 ? std::optional(Launch{size}) : std::nullopt;
  }
  return is_set("PMIX_RANK") ? std::optional(Launch()) : std::nullopt;
}

bool has_default_binding() {
  if (!is_set("OMPI_COMM_WORLD_SIZE") || std::ranges::any_of(kPlacementVariables, is_set)) return false;
  std::ifstream file(concat("/proc/", getppid(), "/cmdline"));
  std::string command;
  std::getline(file, command);
  return std::ranges::none_of(kPlacementOptions,
                              [&](const char* option) { return command.find(option) != std::string::npos; });
}

}  // namespace weft::detail::mpi
