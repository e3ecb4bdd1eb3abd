#pragma once

#include "serve/service.h"

/// The Open Inference Protocol's calls, from the bytes of a request to those of its reply. They throw
/// Refusal.
namespace resnet::serve {

std::string call_server_live(Service& service, std::string request, const Allowance& allowance);
std::string call_server_ready(Service& service, std::string request, const Allowance& allowance);
std::string call_server_metadata(Service& service, std::string request, const Allowance& allowance);
std::string call_model_ready(Service& service, std::string request, const Allowance& allowance);
std::string call_model_metadata(Service& service, std::string request, const Allowance& allowance);
std::string call_model_infer(Service& service, std::string request, const Allowance& allowance);

}  // namespace resnet::serve
