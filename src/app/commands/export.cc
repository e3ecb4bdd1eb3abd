#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/commands/commands.h"
#include "settings/table.h"
#include "train/run/export_run.h"

namespace resnet {

int run_export(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ExportConfig config;
  add_settings(flags, config);
  flags.parse();

  ConsoleObserver console;
  const auto [folder, int8] = run_export(config, invocation.host({&console}));
  if (flags.json()) {
    OrderedJson result = {{"path", folder}, {"bytes", bytes_of_export(folder)}};
    if (int8) {
      result["int8_agreement"] = int8->agreement();
      result["checked_images"] = int8->checked;
      result["int8_layers"] = int8->int8_layers;
      result["float_layers"] = int8->float_layers;
    }
    print_json(result);
  } else {
    print_line(printable(folder));
  }
  return 0;
}

}  // namespace resnet
