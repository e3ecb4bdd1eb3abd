#include <cstdlib>

#include "api/config_settings.h"
#include "app/commands/commands.h"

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
  return checked_data_options(flags, std::move(config), custom);
}

}  // namespace resnet
