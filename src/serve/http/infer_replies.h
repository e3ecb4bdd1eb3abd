#pragma once

#include "serve/http/http.h"
#include "serve/open_inference.h"

/// The Open Inference Protocol's replies over REST. They throw Refusal.
namespace resnet::serve {

/// `probe` is "live" or "ready".
HttpResponse probe_reply(const std::string& probe, const Service& service);
std::string server_metadata_reply(const Options& options);
std::string model_ready_reply(const Service& service, const ModelSpec& spec);
std::string model_metadata_reply(const ModelMetadata& model);
HttpResponse infer_reply(const Inference& inference, Budget::Share& memory);

}  // namespace resnet::serve
