#pragma once

#include "features/model_pass.h"

/// The rule for unknown images, from the features of the training images.
namespace resnet {

class TrainingFeatures {
 public:
  /// Computes the features of a sample of `train`, in the type of the model's calibration. The references
  /// must outlive the object.
  TrainingFeatures(const Checkpoint& model, const ModelPass& pass, const Preprocessing& preprocessing,
                   const DataSplit& train, int threads);

  /// For `UnknownRule::references`.
  Tensor references() const;

  /// For each training image, its cosine to the nearest of prototypes that were made without it, its copies
  /// and its group; -1 if it cannot be decoded. Beside `references` it would look more familiar than a new
  /// image does. Throws Error if the images are all of one group.
  std::vector<float> out_of_fold_familiarities() const;

 private:
  /// Of length 1.
  OutputRows directions_of(const DataSplit& split) const;

  const Checkpoint& model_;
  const ModelPass& pass_;
  const Preprocessing& preprocessing_;
  int threads_;
  DataSplit train_, sample_;
  OutputRows sampled_;
};

}  // namespace resnet
