#pragma once

#include "serve/service.h"

namespace resnet::serve {

struct Method {
  std::string_view name;
  std::string (*answer)(Service& service, std::string request, const Allowance& allowance);
  bool is_probe = false;  ///< it needs neither the token nor a model
};

/// Of either protocol. Throws Refusal.
const Method& method_named(std::string_view name);

}  // namespace resnet::serve
