#pragma once

#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "tasks/outputs.h"

/// How a model is called. The SavedModel and the server offer the same signatures.
namespace resnet {

namespace tf {
class NamedSignature;
class Shape;

/// TensorFlow's numbers for its element types.
enum DataType {
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kString = 7,
  kInt64 = 9,
  kBool = 10,
  kUint16 = 17
};

void set_shape(Shape& message, const resnet::Shape& shape);
}  // namespace tf

inline constexpr const char* kDefaultSignature = "serving_default";

/// `kClassesOutput` in 32 bits, as the custom TPU Estimator gave it.
inline constexpr const char* kClassIdNode = "classid";

enum class InputKind {
  ImageBytes,  ///< image files
  Pixels,      ///< [N, H, W, C], resized and cropped, from 0 to 255
  Normalized,  ///< the same after the model's normalisation
};

struct SignaturePort {
  std::string key;
  std::string node;  ///< in the SavedModel's graph
  tf::DataType dtype;
  std::optional<Shape> shape;  ///< nothing for any
};
struct SignatureInput : SignaturePort {
  InputKind kind;
};
struct SignatureOutput : SignaturePort {
  TaskOutput source;
};
struct Signature {
  std::string name;
  SignatureInput input;
  std::vector<SignatureOutput> outputs;
};

std::vector<Signature> signatures_of(const CheckpointInfo& model, bool predict_takes_bytes);

inline constexpr const char* kPredictMethod = "tensorflow/serving/predict";
void describe_signature(const Signature& signature, tf::NamedSignature& message);

}  // namespace resnet
