#pragma once

#include "checkpoint/checkpoint.h"
#include "quantize/calibration.h"
#include "quantize/coverage.h"

namespace resnet {

/// No image is in two of these, and none is empty.
struct QuantizationImages {
  std::vector<Tensor> calibration;  ///< give the ranges and the weights
  std::vector<Tensor> tuning;       ///< choose the layers that stay in float
  std::vector<Tensor> check;        ///< only measure the result
};

struct QuantizationReport {
  int64_t checked = 0;
  int64_t agreed = 0;  ///< of those images, with the float model's answer, and its verdict on unknown images
  int64_t int8_layers = 0;
  std::vector<std::string> float_layers;  ///< those that were too sensitive, the most first
  std::optional<LostClass> lost_class;

  double agreement() const { return static_cast<double>(agreed) / static_cast<double>(checked); }
};

struct Quantization {
  Checkpoint model;
  QuantizationReport report;
};

/// What the float model answers for each of `images`.
std::vector<AnsweredClasses> float_answers(const Checkpoint& model, Images images, Backend& backend,
                                           const OnProgress& on_progress);

/// Quantises as many layers as leave the answers nearly the same. The others store their weights in 8 or 16
/// bits, except in the symmetric form: TensorRT takes no unsigned weights. Throws Error if the model has none
/// to quantise.
Quantization quantize_model(const Checkpoint& model, const QuantizationImages& images, Backend& backend,
                            const OnProgress& on_progress, LevelForm form = LevelForm::ForEachChannel);

}  // namespace resnet
