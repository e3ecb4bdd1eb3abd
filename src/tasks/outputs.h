#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// One of the tensors that the server and the exports give for a batch of images.
struct TaskOutput {
  enum class Type {
    Number,  ///< F32
    Flag,    ///< Bool
    Class,   ///< I32: an index into the class names
    Name,  ///< text: the class of the output `spells`, or for each of its flags the class if set and else ""
  };

  std::string name;
  Type type = Type::Number;
  bool for_each_class = false;  ///< its shape is [batch, classes], and else [batch]
  std::string spells;
  /// If it is one operator on the logits, the name that both TensorFlow and ONNX have for that.
  std::string activation;
  /// Without a calibration, a client can read it off the logits.
  bool is_plain_from_logits = false;
};

/// One image's row of each output but the names. Flags are 0 or 1.
using OutputValues = std::map<std::string, std::vector<double>>;

/// One image's row of an output of names.
std::vector<std::string_view> spelled(const TaskOutput& output, const OutputValues& values,
                                      std::span<const std::string> class_names);

/// The outputs of a model that answers one class, which the original programs' clients ask for.
inline constexpr const char* kClassesOutput = "classes";
inline constexpr const char* kLabelsOutput = "labels";
inline constexpr const char* kProbabilitiesOutput = "probabilities";
/// That of a model with a rule for unknown images, whatever its task.
inline constexpr const char* kUnknownOutput = "unknown";

}  // namespace resnet
