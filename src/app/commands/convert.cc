#include <nlohmann/json.hpp>

#include "api/config_settings.h"
#include "api/hosted.h"
#include "app/commands/commands.h"
#include "app/commands/data_observer.h"
#include "app/compat/converter_flags.h"

namespace resnet {
namespace {

ConvertCounts convert_with_progress(const ConvertConfig& config, const Invocation& invocation) {
  DataObserver console("Converting");
  return convert(config, invocation.host({&console}));
}

OrderedJson counts_json(const ConvertCounts& counts) {
  OrderedJson json = {
      {"train", counts.train}, {"validation", counts.validation}, {"skipped", counts.skipped}};
  if (counts.test > 0) json["test"] = counts.test;
  return json;
}

std::string destination_of(ConvertConfig config) {
  if (config.output_dir) return *config.output_dir;
  settings_of(config).fill_defaults();
  return "the table " + config.bigtable_table.value();
}

void print_counts(const ConvertCounts& counts, const std::string& destination) {
  const std::string test = counts.test > 0 ? fmt::format(", and {} test images,", counts.test) : "";
  print_line(printable(fmt::format("{} training and {} validation images{} are in {}; {} were skipped",
                                   counts.train, counts.validation, test, destination, counts.skipped)));
}

}  // namespace

int run_convert(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ConvertConfig config = {.custom = invocation.custom};
  ConverterFlags originals;
  add_settings(flags, config);
  for (const char* name : {"train_csv", "validation_csv", "labels_file"}) flags[name].prominent();
  originals.add_to(flags);
  flags.parse();
  originals.apply(flags);

  const ConvertCounts counts = convert_with_progress(config, invocation);
  flags.json() ? print_json(counts_json(counts)) : print_counts(counts, destination_of(config));
  return 0;
}

}  // namespace resnet
