#pragma once

#include <string_view>

#include "serve/input.h"
#include "serve/options.h"

namespace resnet::serve {

struct PredictBody {
  PredictInput input;
  bool rows = false;  ///< it used "instances" rather than "inputs"
};

/// Reads the JSON of a predict request, without building its tree. Throws Refusal.
PredictBody parse_predict_body(std::string_view json, const Limits& limits);

}  // namespace resnet::serve
