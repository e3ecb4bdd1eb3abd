#include "cluster/job.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/environment.h"
#include "core/error.h"
#include "core/machine.h"

namespace resnet {
namespace {

// 0 without a launcher. SLURM_NTASKS would not do: a batch script has it too.
int launched_ranks() {
  const std::string count =
      environment("OMPI_COMM_WORLD_SIZE", environment("PMI_SIZE", environment("SLURM_STEP_NUM_TASKS")));
  return static_cast<int>(std::strtol(count.c_str(), nullptr, 10));
}

bool any_is_set(std::initializer_list<const char*> variables) {
  return std::ranges::any_of(variables, [](const char* name) { return !environment(name).empty(); });
}

// Open MPI 5 tells a rank nothing of its flags, so they are read from the parent's command line. On other
// hosts than mpirun's, that is a daemon's and has none.
bool launcher_was_given_binding() {
  constexpr std::string_view kSigns[] = {"bind-to",  "map-by",         "cpu-set",
                                         "cpu-list", "cpus-per-",      "rankfile",
                                         "-bycore",  "binding_policy", "mapping_policy"};
  std::ifstream words(fmt::format("/proc/{}/cmdline", getppid()));
  for (std::string word; std::getline(words, word, '\0');) {
    if (std::ranges::any_of(kSigns,
                            [&](std::string_view sign) { return word.find(sign) != std::string::npos; }))
      return true;
  }
  return false;
}

bool is_bound_by_default() {
  if (any_is_set({"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                  "OMPI_MCA_orte_rankfile", "OMPI_MCA_hwloc_base_cpu_set",
                  "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy",
                  "PRTE_MCA_hwloc_default_cpu_list"}))
    return false;
  if (any_is_set({"PRTE_LAUNCHED"})) return !launcher_was_given_binding();
  return environment("OMPI_MCA_orte_bound_at_launch") == "1";
}

// Unasked, Open MPI ties a rank to one core or socket, as suits programs without threads.
void undo_default_binding() {
  cpu_set_t launchers;
  if (is_bound_by_default() && sched_getaffinity(getppid(), sizeof launchers, &launchers) == 0)
    sched_setaffinity(0, sizeof launchers, &launchers);
}

// Ranks that may run on the same cores of one machine split them.
void take_share_of_cores(Group& group) {
  cpu_set_t mask = {};
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> cores;
  std::string place;
  std::ifstream("/proc/sys/kernel/random/boot_id") >>
      place;  // containers on one machine have names of their own
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &mask)) continue;
    cores.push_back(core);
    place += fmt::format(" {}", core);
  }
  const std::vector<std::string> places = group.gather(place, Patience::Unlimited);
  const int64_t sharers = std::ranges::count(places, place);
  const int64_t turn = std::count(places.begin(), places.begin() + group.rank(), place);
  limit_cores(static_cast<int>(available_cores() / sharers));
  if (std::ssize(cores) < sharers) return;
  CPU_ZERO(&mask);
  for (int64_t i = std::ssize(cores) * turn / sharers; i < std::ssize(cores) * (turn + 1) / sharers; ++i)
    CPU_SET(cores[i], &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

}  // namespace

std::unique_ptr<LaunchedGroup> join_job(double timeout_seconds) {
  const int ranks = launched_ranks();
  if (ranks > 0) undo_default_binding();
  if (ranks <= 1) return nullptr;
  if constexpr (kBuiltWithMpi) {
    std::unique_ptr<LaunchedGroup> group = start_mpi(timeout_seconds);
    if (group->size() != ranks) {
      fail("the launcher started {} ranks, but MPI joined {}; use this MPI's own mpirun, or srun --mpi=pmix",
           ranks, group->size());
    }
    take_share_of_cores(*group);
    return group;
  }
  fail("{} ranks were started, but this build has no MPI; install libopenmpi-dev and build again", ranks);
}

}  // namespace resnet
