#pragma once

#include "features/linear/fits.h"
#include "label/feature_feed.h"
#include "tasks/classes/class_task.h"

namespace resnet::label {

/// The confirmed images that have features, as a classifier is to learn them.
class Lesson {
 public:
  /// With more than `most_images`, a sample.
  Lesson(const Collection& collection, const Labels& labels, const FeatureFeed& feed, int64_t most_images,
         int threads);

  const std::vector<int64_t>& images() const { return images_; }
  /// With one class to an image, that takes images of two.
  bool can_be_learnt() const { return can_be_learnt_; }
  LinearProblem problem(const Task& task) const;

 private:
  std::vector<int64_t> images_;
  DataSplit examples_;
  Matrix features_;
  std::vector<int> folds_;
  int64_t classes_;
  int threads_;
  bool can_be_learnt_ = false;
};

struct Classifier {
  std::optional<LinearModel> model;  ///< nothing if there is not yet enough to go on
  bool uses_names = false;
  /// By image of the lesson: 1 if a classifier that never saw it answers it rightly. Empty without one.
  std::map<int64_t, float> hits;
};

/// `names` is what the classes' names alone give, or null. It is the start unless cross-validation does
/// better without.
Classifier learn(const Lesson& lesson, const LinearModel* names, const Task& task, const Monitor& monitor);

/// What a classifier makes of each image. All are empty if there is none.
struct Guesses {
  std::vector<std::vector<int32_t>> classes;
  std::vector<float> probabilities;  ///< of that answer; 0 for an image without features
  std::vector<float> margins;        ///< from 0 to 1: how far the answer is from changing

  bool has(int64_t image) const { return !classes.empty() && probabilities[image] > 0; }
};

Guesses guess_all(const LinearModel& model, const FeatureFeed& feed, const std::vector<int64_t>& images,
                  const ClassTask& task, int threads);

}  // namespace resnet::label
