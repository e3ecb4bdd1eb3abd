#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"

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

/// What a rule for unknown images makes of one.
struct Familiarity {
  float score = 0;
  bool is_unknown = false;
};
void add_familiarity(OrderedJson& answer, const Familiarity& familiarity);

/// One image's row of each output but the names. Flags are 0 or 1.
using OutputValues = std::map<std::string, std::vector<double>>;

/// One image's row of an output of names.
std::vector<std::string_view> spelled(const TaskOutput& output, const OutputValues& values,
                                      std::span<const std::string> class_names);

/// The outputs of a model that answers one class, which the original programs' clients ask for.
inline constexpr const char* kClassesOutput = "classes";
inline constexpr const char* kLabelsOutput = "labels";
inline constexpr const char* kProbabilitiesOutput = "probabilities";
/// Those of a model that answers with numbers.
inline constexpr const char* kValueOutput = "value";
inline constexpr const char* kIntervalLowOutput = "interval_low";
inline constexpr const char* kIntervalHighOutput = "interval_high";
/// Those of a model that finds anomalies. The threshold is told beside them.
inline constexpr const char* kScoreOutput = "score";
inline constexpr const char* kAnomalousOutput = "anomalous";
inline constexpr const char* kThresholdOutput = "threshold";
/// Those of a model with a rule for unknown images, whatever its task: see `UnknownRule`.
inline constexpr const char* kUnknownOutput = "unknown";
inline constexpr const char* kFamiliarityOutput = "familiarity";

}  // namespace resnet
