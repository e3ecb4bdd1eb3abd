#include "serve/grpc/methods.h"

#include <algorithm>

#include "serve/grpc/calls.h"
#include "serve/grpc/open_inference_calls.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

constexpr Method kMethods[] = {
    {"/tensorflow.serving.PredictionService/Predict", call_predict},
    {"/tensorflow.serving.PredictionService/GetModelMetadata", call_get_model_metadata},
    {"/tensorflow.serving.ModelService/GetModelStatus", call_get_model_status},
    {"/inference.GRPCInferenceService/ServerLive", call_server_live, true},
    {"/inference.GRPCInferenceService/ServerReady", call_server_ready, true},
    {"/inference.GRPCInferenceService/ServerMetadata", call_server_metadata},
    {"/inference.GRPCInferenceService/ModelReady", call_model_ready},
    {"/inference.GRPCInferenceService/ModelMetadata", call_model_metadata},
    {"/inference.GRPCInferenceService/ModelInfer", call_model_infer}};

}  // namespace

const Method& method_named(std::string_view name) {
  const Method* const found = std::ranges::find(kMethods, name, &Method::name);
  if (found == std::end(kMethods)) refuse(Code::Unimplemented, "{:.200} is not served", name);
  return *found;
}

}  // namespace resnet::serve
