#include "label/workbench.h"

#include "runtime/names/text_features.h"
#include "settings/options.h"

namespace resnet::label {
namespace {

Config with_network(Config config) {
  with_classes(task_of(config), "`resnet label`");
  config.pretrained = config.pretrained.value_or(kDefaultNetworkForNames);
  return config;
}

}  // namespace

Workbench::Workbench(Config asked, const Host& host, const Monitor& monitor, const Monitor& of_rounds)
    : config(with_network(std::move(asked))),
      named(config.classes ? parse_classes(*config.classes) : std::vector<NamedClass>()),
      collection(open_collection(config, named)),
      labels(first_labels(collection, named, data_options(config, {}).reads_class_sets())),
      feed(collection, config, host, monitor),
      advisor(collection, feed, named, config, of_rounds) {
  advisor.start_from_names(monitor);
}

}  // namespace resnet::label
