#pragma once

#include "serve/service.h"

/// The JSON of each reply, in TensorFlow Serving's form where it has one.
namespace resnet::serve {

std::string health_reply();
std::string error_reply(std::string_view cause);
std::string status_reply(const std::vector<VersionStatus>& statuses);
std::string metadata_reply(const std::string& model_name, const Servable& servable);

/// These are made an image at a time, within `memory`. They throw Refusal.
std::string rows_reply(const Predictions& predictions, Budget::Share& memory);
std::string columns_reply(const Predictions& predictions, Budget::Share& memory);
/// The fields of `resnet predict --json`: bare for one image, and else as a list of "predictions".
std::string top_labels_reply(const Predictions& predictions, int top_k, Budget::Share& memory);

}  // namespace resnet::serve
