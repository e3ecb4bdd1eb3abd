#pragma once

#include "serve/infer_request.h"
#include "serve/service.h"

/// What the Open Inference Protocol does, over either REST or gRPC. These throw Refusal.
namespace resnet::serve {

inline constexpr const char* kServerName = "resnet";
inline constexpr const char* kBinaryExtension = "binary_tensor_data";

struct TensorMetadata {
  std::string name, datatype;
  Shape shape;  ///< -1 for any batch
};

struct ModelMetadata {
  std::string name;
  std::vector<std::string> versions;
  std::vector<TensorMetadata> inputs;  ///< a request sends one of them
  std::vector<TensorMetadata> outputs;
};
ModelMetadata describe_model(const Service& service, const ModelSpec& spec);

struct InferOutput : TensorMetadata {
  TaskOutput source;
  bool is_binary = false;
};

struct Inference {
  std::string model_name, id;
  Predictions predictions;
  std::vector<InferOutput> outputs;
};
Inference infer(Service& service, const ModelSpec& spec, InferRequest request, const Allowance& allowance);

/// The output's elements, little-endian, and each text after its length. They count in `memory`.
std::string raw_contents(const Predictions& predictions, const TaskOutput& output, Budget::Share& memory);

}  // namespace resnet::serve
