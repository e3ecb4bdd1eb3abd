#pragma once

#include "label/learner.h"
#include "label/selection.h"

namespace resnet::label {

/// By cross-validation.
struct Score {
  int64_t images = 0;
  double hits = 0;

  double share() const { return hits / static_cast<double>(images); }
  std::pair<double, double> interval() const;
};

/// Learns from the labels, and says which images are worth a person's time. The references must outlive it.
class Advisor {
 public:
  Advisor(const Collection& collection, const FeatureFeed& feed, std::vector<NamedClass> named,
          const Config& config, const Monitor& monitor);

  /// Reads the `named` classes' texts, if there are any. Throws Error if the network cannot, and Interrupted.
  void start_from_names(const Monitor& monitor);
  /// Does only as much as has changed since. The rest tell of the labels that this last saw.
  void learn_from(const Labels& labels);

  const ClassTask& task() const { return task_; }
  const Guesses& guesses() const { return guesses_; }
  size_t class_count() const { return labels_ ? labels_->classes().size() : 0; }
  bool uses_names() const { return classifier_.uses_names; }
  /// Of all the confirmed images, which were mostly chosen for being hard.
  std::optional<Score> score() const;
  /// Of those before the first open one, which are a random sample.
  std::optional<Score> fair_score() const;
  /// How some earlier classifiers and the present one do, by how many images each had learnt. All are scored
  /// on the same images: those of the fair score, if there is one.
  const std::map<int64_t, Score>& rise() const { return rise_; }

  /// Open images: the centres of clusters at first, and then those that the classifier is least sure of.
  Images next(int64_t count) const;
  /// The open images that extend the random sample.
  Images random_sample(int64_t count) const;
  Images open_and_like(int64_t image, int64_t count) const;
  /// Confirmed images that a classifier which never saw them answers otherwise, with that answer. The most
  /// doubtful come first.
  std::vector<Change> doubtful() const;
  /// Pairs, those whose labels disagree first.
  std::vector<std::pair<int64_t, int64_t>> near_duplicates();

 private:
  const Labels& labels() const { return labels_.value(); }
  bool is_open(int64_t image) const { return labels().marks()[image].status == LabelStatus::Open; }
  Images open_with_features() const;
  /// Of the learnt images below `end`, and on no label that `classifier` has seen.
  std::optional<Score> score_of(const Classifier& classifier, int64_t end) const;
  int64_t end_of_random_sample() const;
  void record_rise();
  void read_names(const std::vector<std::string>& classes);

  const Collection& collection_;
  const FeatureFeed& feed_;
  const std::vector<NamedClass> named_;
  const Config& config_;
  const Monitor& monitor_;
  const ClassTask& task_;
  const int threads_;

  std::optional<Labels> labels_;
  Images with_features_;
  std::vector<std::string> names_read_;
  std::optional<LinearModel> of_names_;
  Classifier classifier_;
  Guesses guesses_;
  std::vector<Classifier> earlier_;  ///< the last is the present one
  std::map<int64_t, Score> rise_;
  std::vector<std::pair<int64_t, int64_t>> pairs_;
  size_t searched_for_pairs_ = 0;  ///< how many images
};

}  // namespace resnet::label
