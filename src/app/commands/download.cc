#include <nlohmann/json.hpp>

#include "app/cli/data_progress.h"
#include "app/commands/commands.h"
#include "core/error.h"
#include "data/tools/download.h"

namespace resnet {

int run_download(Invocation& invocation) {
  Flags& flags = invocation.flags;
  std::vector<std::string> names;
  std::string folder, mirror;
  flags.positional("cifar10|cifar100|fashion-mnist", names);
  flags.heading("Data");
  flags.add("data_dir", folder, "Where to put it.").path().required().prominent();
  flags.add("url", mirror, "A mirror: the address of a folder with the usual files, or of CIFAR's archive.")
      .prominent();
  flags.parse();
  if (names.size() != 1) fail_usage("name one data set: cifar10, cifar100 or fashion-mnist");

  download_dataset(names[0], folder, mirror, progress_bar("Downloading", "bytes"));
  if (flags.json()) {
    print_json({{"path", folder}});
  } else {
    print_line(printable(fmt::format("{} is verified and ready in {}", names[0], folder)));
  }
  return 0;
}

}  // namespace resnet
