#pragma once

#include "serve/service.h"

/// TensorFlow Serving's calls, from the bytes of a request to those of its reply. They throw Refusal.
namespace resnet::serve {

std::string call_predict(Service& service, std::string request, const Allowance& allowance);
std::string call_get_model_metadata(Service& service, std::string request, const Allowance& allowance);
std::string call_get_model_status(Service& service, std::string request, const Allowance& allowance);

}  // namespace resnet::serve
