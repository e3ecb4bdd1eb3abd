#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "resnet/error.h"
#include "resnet/split.h"
#include "resnet/tensor.h"

/// Watching and stopping the library's work. The library prints nothing: what it has to say comes here.
namespace resnet {

/// What follows from answering a class wherever its probability is at least `threshold`.
struct OperatingPoint {
  double threshold = 0;
  double recall = 0;
  double precision = 0;
  double false_positive_rate = 0;  ///< NaN if every example has the class
};

struct ClassScore {
  std::string name;
  int64_t examples = 0;   ///< that carry this label
  int64_t predicted = 0;  ///< examples that were given this answer
  int64_t correct = 0;
  /// Its ROC and precision-recall curves, from the highest threshold down, and the areas under them. They
  /// need an example of the class, and `roc_auc` one that is not.
  std::vector<OperatingPoint> curve;
  std::optional<double> roc_auc, average_precision;

  /// Both are empty where there is nothing to divide by.
  std::optional<double> precision() const { return correct_share_of(predicted); }
  std::optional<double> recall() const { return correct_share_of(examples); }

 private:
  std::optional<double> correct_share_of(int64_t count) const {
    if (count == 0) return std::nullopt;
    return static_cast<double>(correct) / static_cast<double>(count);
  }
};

struct Score {
  std::string name;                                   ///< as in --json, such as "top1"
  std::optional<double> value;                        ///< empty if the examples do not allow it
  std::optional<std::pair<double, double>> interval;  ///< of 95%
};

/// With --task regression, the scores of one of the columns that the model predicts.
struct ColumnScores {
  std::string name;
  int64_t examples = 0;  ///< that have a number in it
  std::vector<Score> scores;
};

/// A model's scores on the validation images. Shares are fractions.
struct Evaluation {
  std::string task = "multiclass";
  int64_t step = 0;
  DType dtype = DType::F32;  ///< that the network ran in
  bool synthetic = false;    ///< the images or the model's training data were random
  int64_t examples = 0;      ///< that were scored
  int64_t skipped = 0;       ///< further ones, which could not be decoded
  int64_t leaked = 0;        ///< further ones, which were left out as copies of training images
  Split split = Split::Validation;
  /// The examples are the training images, each answered by a classifier that was fitted without it.
  bool cross_validated = false;
  /// These images helped to choose the model or its calibration, so the scores are a little high.
  bool optimistic = false;
  /// Examples with a NaN or infinite logit. Each is a miss with no answer, and makes `loss` NaN.
  int64_t non_finite = 0;
  /// How many of the examples the model calls unknown, if it can. They are scored like the others.
  std::optional<int64_t> unknown;

  /// The mean, with no smoothing or weight decay: of cross-entropy, which --task multilabel sums over the
  /// labels; with --task regression, of the squared error in standard units. --task anomaly has NaN.
  double loss = 0;
  std::vector<Score> scores;              ///< all that the task has, `loss` and those below among them
  std::map<std::string, double> metrics;  ///< those of `Model::metrics`
  std::vector<ColumnScores> columns;      ///< `scores` are their means

  // The scores of tasks with classes
  /// With --task multilabel, `top1` is the share of images whose labels are all right, and `top5` is NaN.
  double top1 = 0, top5 = 0;
  double top1_low = 0, top1_high = 0;  ///< Wilson's 95% interval
  double balanced_accuracy = 0;        ///< mean recall of the classes that have examples
  double majority_share = 0;           ///< the top-1 of always answering the commonest label
  double calibration_error = 0;        ///< mean gap between confidence and accuracy
  double f1 = 0;                       ///< mean over the classes that have an example or were answered
  /// Means over the classes that have one. Empty past 2^26 probabilities, or if one is not finite.
  std::optional<double> roc_auc, mean_average_precision;
  std::vector<ClassScore> classes;

  /// The value of one of `scores`. Empty if there is none.
  std::optional<double> score(std::string_view name) const {
    for (const Score& each : scores) {
      if (each.name == name) return each.value;
    }
    return std::nullopt;
  }
};

/// A run that has been planned, and is about to train.
struct StartReport {
  bool resumed = false;
  int64_t step = 0;  ///< how many are done already
  int64_t total_steps = 0;
  int64_t batch_size = 0;
  int64_t train_examples = 0, validation_examples = 0;
};

/// Of one step's batch, from before its update.
struct StepReport {
  int64_t step = 0;  ///< how many are done with this one
  double loss = 0;
  double accuracy = 0;
  double learning_rate = 0;
};

struct ProgressReport {
  std::string_view activity;  ///< such as "Training", "Evaluating" or "Downloading timm/resnet18.a1_in1k"
  int64_t done = 0;
  int64_t total = 0;                 ///< 0 if unknown
  std::string_view unit = "images";  ///< or "bytes"
};

/// Override what you need. Calls never overlap, but a message may come from another thread than the caller's.
/// An exception fails the work.
class Observer {
 public:
  virtual ~Observer() = default;

  /// A line for people about something that is no failure, such as a choice made or a file passed over.
  virtual void on_message(std::string_view /*line*/) {}
  /// Called often, and first when an activity begins.
  virtual void on_progress(const ProgressReport& /*progress*/) {}
  /// From here on, a run that is stopped saves first.
  virtual void on_start(const StartReport& /*start*/) {}
  /// Every step, in order. The device may be some steps further by then.
  virtual void on_step(const StepReport& /*step*/) {}
  /// Every `log_steps` steps: what TensorBoard gets, such as the mean "loss" since the last summary.
  virtual void on_summary(int64_t /*step*/, const std::map<std::string, double>& /*scalars*/) {}
  virtual void on_evaluation(const Evaluation& /*evaluation*/) {}
};

struct Controls {
  /// They must outlive the call.
  std::vector<Observer*> observers;
  /// May be requested from any thread. It is heeded between batches.
  std::stop_token stop;
};

/// Thrown by work that was stopped and has no partial result. `train` has one, and returns it instead.
class Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace resnet
