#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/commands/commands.h"
#include "train/config/table.h"
#include "train/run/export_run.h"

namespace resnet {

int run_export(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ExportConfig config;
  add_settings(flags, config);
  flags.parse();

  ConsoleObserver console;
  const std::string folder = run_export(config, invocation.host({&console}));
  if (flags.json()) {
    print_json({{"path", folder}});
  } else {
    print_line(printable(folder));
  }
  return 0;
}

}  // namespace resnet
