#pragma once

#include <unordered_map>

#include "features/extractor.h"
#include "features/linear/linear_model.h"
#include "features/model_pass.h"
#include "runtime/names/text_features.h"
#include "train/solve/job.h"

namespace resnet {

/// The plan of --fine_tune on `weights`, which says how images and labels are read.
Plan plan_on_features(const SolveJob& job, Origin::Kind kind, const CheckpointInfo& weights,
                      std::optional<ResizeMode> mode, const DeviceFacts& device);

/// Whether all that follows the features is one dense layer with a bias.
bool has_linear_classifier(const Graph& inference);

/// A pretrained body on a device of its own, which gives the features of the job's training images.
class FrozenNetwork {
 public:
  /// With `offers_layers`, the features go on with those of inner layers, if its family has any. Throws
  /// UsageError if it cannot take the job's images.
  FrozenNetwork(const SolveJob& job, std::string name, Checkpoint weights, bool offers_layers);

  const std::string& name() const { return name_; }
  /// Those of the last layer come first.
  int64_t last_width() const { return last_width_; }
  /// At the size that it takes, and with all that `features` gives.
  const Plan& plan() const { return plan_; }
  double megabytes() const;

  /// Has its tower for text read these, one for each of the plan's classes. Throws as `text_features` does.
  void read_names(const std::vector<NamedClass>& classes) {
    names_ = text_features(name_, classes, job_.monitor);
  }
  const std::optional<TextFeatures>& names() const { return names_; }

  /// Of the training images at `places`, which ascend. Those that cannot be used are named and left out.
  OutputRows features(const std::vector<int64_t>& places, ResizeMode mode);
  int64_t computed() const { return computed_; }
  int64_t stored() const { return stored_; }
  std::optional<double> images_per_second() const;

  /// The body under `classifier`, which reads the inner layers if it is wider than the last.
  Checkpoint with_classifier(const LinearModel& classifier, ResizeMode mode) const;

 private:
  struct View {
    std::unique_ptr<FeatureExtractor> extractor;
    std::unordered_map<int64_t, std::vector<float>> rows;  ///< of samples, by place
  };
  Plan plan_for(ResizeMode mode, bool with_layers) const;
  View& view(ResizeMode mode);

  const SolveJob& job_;
  std::string name_;
  CheckpointInfo weights_;
  std::string with_layers_;  ///< the architecture that has them, if there is one
  std::unique_ptr<Backend> backend_;
  int64_t last_width_;
  Plan plan_;
  std::optional<TextFeatures> names_;
  std::map<ResizeMode, View> views_;
  int64_t computed_ = 0, stored_ = 0;
  double seconds_ = 0;  ///< that computing took
};

}  // namespace resnet
