#include <cstdlib>

#include "app/commands/commands.h"
#include "core/notice.h"
#include "settings/options.h"

namespace resnet {

Host Invocation::host(std::vector<Observer*> observers) const {
  const auto set_environment = [](const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
  };
  Host host = {.observers = std::move(observers), .group = group, .set_environment = set_environment};
  for (const Option& option : custom.options) {
    if (flags.is_option(option.name) && !flags[option.name].given()) host.omitted_options.insert(option.name);
  }
  return host;
}

DataOptions Invocation::data_options(DataConfig config) const {
  require_one_source(config, custom);
  for (const std::string& note : flags.notes_on_unused()) post_notice(note);
  complete_from_environment(config);
  return resnet::data_options(config, custom);
}

}  // namespace resnet
