#pragma once

#include "serve/infer_request.h"

namespace resnet::serve {

/// Reads a request of the Open Inference Protocol, without building its tree. `json_length` is the header
/// that says where its tensor's bytes begin, or empty. Throws Refusal.
InferRequest parse_infer_body(std::string_view body, std::string_view json_length, const Limits& limits);

}  // namespace resnet::serve
