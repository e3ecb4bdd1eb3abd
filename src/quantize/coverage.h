#pragma once

#include "checkpoint/checkpoint.h"
#include "core/matrix.h"

/// Whether a sample shows enough of a model's classes to calibrate and check int8 on. Images that all get one
/// answer agree with almost any rounding.
namespace resnet {

/// The classes that the model answers for one image, ascending. None if its task has no classes.
using AnsweredClasses = std::vector<int32_t>;

/// For each row of `logits`, under the model's thresholds.
std::vector<AnsweredClasses> answered_classes(const CheckpointInfo& model, const Matrix& logits);

/// The classes that some of the images get and others do not, ascending.
std::vector<int32_t> classes_reached(std::span<const AnsweredClasses> answers);

/// More than half of the model's classes, or ten. 0 if its task has none.
int64_t classes_to_reach(const CheckpointInfo& model);

struct LostClass {
  int32_t index = 0;
  int64_t images = 0;  ///< that the float model gives it
  int64_t kept = 0;    ///< those of them that the int8 model gives it too
};

/// The first class that rounding takes from most of its images, and from at least three. If the class is
/// rare, the overall agreement would not show that.
std::optional<LostClass> find_lost_class(std::span<const AnsweredClasses> exact,
                                         std::span<const AnsweredClasses> rounded);

}  // namespace resnet
