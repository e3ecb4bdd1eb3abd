#include "app/commands.h"
#include "app/console.h"
#include "app/export_flags.h"
#include "app/model_flags.h"
#include "core/notice.h"

namespace resnet {

int run_export(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ModelFlags model;
  ExportFlags exporting;
  flags.heading("Model");
  model.add_to(flags);
  exporting.add_to(flags);
  flags["export_dir"].required();
  flags["format"].prominent();
  flags.parse();
  exporting.options();  // wrong usage comes before any download

  const Checkpoint checkpoint = model.open();
  notice("Exporting {} at step {}.", describe_model(checkpoint), checkpoint.step);
  const std::string folder = exporting.write(checkpoint);
  print_line(flags.json() ? JsonObject().text("path", folder).str() : printable(folder));
  return 0;
}

}  // namespace resnet
