#pragma once

#include <map>
#include <string>

#include "api/config_settings.h"

/// Python's keywords are the rows of the table of settings.
namespace resnet::python {

/// Each value is spelt as for its flag.
using Keywords = std::map<std::string, std::string>;

/// Throws UsageError on an unknown name or a bad value.
void set_all(SettingList& list, const Keywords& keywords);

template <class Config>
Config config_of(const Keywords& keywords) {
  Config config;
  SettingList list = settings_of(config);
  set_all(list, keywords);
  return config;
}

/// JSON: for each function, the name, kind, choices and help of each keyword.
std::string describe_keywords();

}  // namespace resnet::python
