#pragma once

#include "serve/input.h"

/// A request of the Open Inference Protocol, as its REST and gRPC forms share it. These throw Refusal.
namespace resnet::serve {

/// A model has about ten.
inline constexpr size_t kMostAskedOutputs = 64;

struct InferTensor {
  std::string name, datatype;
  Shape shape;
  /// Its elements are in one of these.
  std::optional<std::string_view> raw;
  std::vector<float> numbers;
  std::vector<std::string> texts;
};

struct AskedOutput {
  std::string name;
  bool is_binary = false;  ///< over REST
};

struct InferRequest {
  std::string id;
  PredictInput input;
  std::vector<AskedOutput> outputs;  ///< empty for all
  bool is_binary = false;            ///< over REST, if no outputs are named
};

/// Checks the elements against the type and the shape. A file may be as it is, in base64, or a data: URI.
PredictInput input_of(InferTensor tensor, const Limits& limits);

/// For a parameter of an output: Triton's extensions would give it another form or place.
void require_plain_output(std::string_view parameter);

}  // namespace resnet::serve
