#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resnet/config.h"
#include "resnet/observer.h"

/// What `resnet train`, `eval` and `export` do, as functions. They never print, exit, handle a signal or set
/// a variable of the environment, and several may run at once, each in a folder of its own. Every failure is
/// an Error, and a UsageError if the config is wrong in itself.
namespace resnet {

/// One way to make a model that `pretrained = "auto"` has weighed.
struct Candidate {
  std::string pretrained;
  std::string resize_mode;
  std::string
      features;  ///< "last", "layers", "names" or "patches"; or "trained" if more than the classifier was
  /// By cross-validation on so many training images: the task's headline score, such as top-1, and the loss.
  /// Both are empty for one that was skipped.
  int64_t examples = 0;
  std::optional<double> score, loss;
  double megabytes = 0;
  std::optional<double> images_per_second;  ///< empty if no image had to pass through it
  bool chosen = false;
  std::string why_skipped;
};

struct TrainResult {
  /// Of the model that the run has left: the last; or the best, if `best_metric` is set,
  /// `early_stopping_patience` has run out or fine-tuning has ended below its classifier's score.
  int64_t step = 0;
  /// Mean over the last steps that were logged together. NaN if no step was ever taken.
  double train_loss = 0;
  /// Of that model. Empty if the run was stopped, or evaluates nothing.
  std::optional<Evaluation> evaluation;
  /// Of the same model, where the data has a test split beside what `evaluation` is of.
  std::optional<Evaluation> test_evaluation;
  std::vector<Candidate> candidates;
  /// After fine-tuning: the top-1, or the R², that the classifier had before any other layer was trained.
  std::optional<double> classifier_top1;
  bool synthetic = false;    ///< the data was random, so the result means nothing
  DType dtype = DType::F32;  ///< that the run trains in
  /// `Controls::stop` was requested. The steps so far are saved, and the same call goes on from there.
  bool stopped = false;
  std::string model_dir;
  /// Each is empty if there is none.
  std::string checkpoint_path, report_path, export_path;
};

/// Trains or fine-tunes a model, or resumes the run in `config.model_dir`.
TrainResult train(const TrainConfig& config, const Controls& controls = {});

/// Scores a model on every validation image. Throws Stopped if it is asked to stop.
Evaluation evaluate(const EvaluateConfig& config, const Controls& controls = {});

/// Writes a new version in `config.export_dir`, and returns its folder. Throws Stopped if it is asked to stop
/// before it has begun to write.
std::string export_model(const ExportConfig& config, const Controls& controls = {});

}  // namespace resnet
