#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/data_argument.h"
#include "app/cli/signals.h"
#include "app/commands/commands.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "label/session.h"
#include "runtime/names/text_features.h"
#include "settings/table.h"

namespace resnet {
namespace {

struct LabelFlags {
  label::Config config;
  int port = 0;
  std::optional<int> next;

  void add_to(Flags& flags) {
    constexpr int kLastPort = 65'535, kMostAtOnce = 1000;
    flags.heading("Labelling");
    flags
        .add("classes", config.classes,
             "Names to start from: daisy,tulip or a file with one on each line. 'NAME: DESCRIPTION' says "
             "what a class looks like.")
        .classes()
        .prominent();
    flags.add("labels_csv", config.labels_csv, "The file of labels; by default labels.csv among the images.")
        .path()
        .prominent();
    flags.add("unlabelled", config.unlabelled, "Start without the labels that folders or other lists give.")
        .prominent();
    flags.add("next", next, "Open no page, and print so many files to label next.")
        .range(1, kMostAtOnce)
        .prominent();
    flags.add("port", port, "The page's port; 0 means any free one.").range(0, kLastPort).prominent();
    flags.add("pretrained", config.pretrained,
              fmt::format("The network that sees the images; by default {}.", kDefaultNetworkForNames));
    add_dtype_setting(flags, config.dtype);
    add_source_settings(flags, config);
    add_device_settings(flags, config);
  }
};

void print_next(const OrderedJson& next, bool as_json) {
  if (as_json) return print_json(next);
  for (const std::string file : next.at("files")) print_line(file);
}

}  // namespace

int run_label(Invocation& invocation) {
  Flags& flags = invocation.flags;
  LabelFlags options;
  options.add_to(flags);
  DataArgument data(flags);
  flags.parse();
  ConsoleObserver console;
  Host host = invocation.host({&console});
  if (options.next) {
    print_next(label::next_to_label(options.config, *options.next, host), flags.json());
    return 0;
  }

  Signals signals;
  host.stop_requested = [&] { return signals.received(); };
  const auto ready = [&](const std::string& address) {
    signals.defer();
    notice("Open this in a browser. Each change is saved at once, and Ctrl-C ends it.");
    flags.json() ? print_json({{"url", address}}) : print_line(address);
  };
  if (const std::optional<std::string> sheet = label::serve_page(options.config, options.port, host, ready)) {
    const char* task = invocation.data_options(options.config).reads_class_sets() ? " --task multilabel" : "";
    notice("To train on the labels: resnet train {}{}", shell_word(*sheet), task);
  }
  return 0;
}

}  // namespace resnet
