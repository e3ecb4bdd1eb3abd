#include "train/solve/trial.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "features/model_pass.h"
#include "io/file.h"
#include "io/sha256.h"
#include "runtime/passes/scoring.h"
#include "settings/options.h"
#include "train/solve/request.h"

namespace resnet {
namespace {

constexpr const char* kTrialFolder = ".trial";

/// The data, with the first fold as its validation split if it has none.
struct TrialData {
  Dataset data;
  std::vector<int64_t> held_out;  ///< that fold's places
};

TrialData trial_data(const SolveJob& job, const Solution& solution) {
  TrialData trial = {job.data};
  trial.data.test = {};
  if (job.has_validation()) return trial;
  std::vector<int64_t> others;
  for (size_t row = 0; row < solution.places.size(); ++row)
    (solution.folds[row] == 0 ? trial.held_out : others).push_back(solution.places[row]);
  trial.data.train = subset(job.data.train, others);
  trial.data.validation = subset(job.data.train, trial.held_out);
  trial.data.train.cache = trial.data.validation.cache = job.data.train.cache;
  return trial;
}

/// All but the last quarter of the parts, the head aside.
std::vector<std::string> early_parts(const Checkpoint& model) {
  std::vector<std::string> parts = architecture_of(model)->parts(model.inference);
  parts.resize(parts.size() - parts.size() / 4 - 1);
  return parts;
}

/// Nothing if the time is too short to gain by it.
std::optional<TrainRequest> trial_request(const SolveJob& job, const Offer& network, double seconds_left,
                                          const Checkpoint& solved, int64_t images) {
  // In passes forward: what an epoch costs, and the classifier's fit and the scoring around the epochs. The
  // last layers' cost includes their share of storing the activations.
  constexpr double kPassesOfAllLayers = 3.5, kPassesOfLastLayers = 1.2, kPassesBeside = 2;
  constexpr double kFewestEpochs = 3, kMostEpochs = 15;
  const double passes =
      seconds_left / (network.seconds_per_image * static_cast<double>(images)) - kPassesBeside;
  if (passes < kFewestEpochs * kPassesOfLastLayers) return std::nullopt;
  TrainRequest request = job.request;
  TrainConfig& config = request.config;
  config.pretrained = network.name;
  // Left open, it is squash too, and training then cuts nothing off.
  if (const ResizeMode mode = resize_mode_of(solved.preprocessing); mode != ResizeMode::Squash)
    config.resize_mode = name_of(mode);
  config.fine_tune = config.clean = config.allow_changes = std::nullopt;
  config.max_model_mb.reset();
  config.export_dir.reset();
  config.format.reset();
  config.time_budget = Seconds(std::floor(seconds_left));
  if (passes < kFewestEpochs * kPassesOfAllLayers) {
    config.freeze = early_parts(solved);
    config.random_flip = config.random_warp = false;
  }
  if (passes > kMostEpochs * kPassesOfAllLayers) {
    config.time_budget.reset();
    config.train_epochs = kMostEpochs;
  }
  return request;
}

/// Only a trial of the same network on the same images, in the same way, goes on.
std::string trial_folder(const SolveJob& job, const Offer& network, const Checkpoint& solved) {
  const TrainConfig& config = job.config();
  const std::string identity = fmt::format(
      "{} {} {} {} {} {} {} {}", network.name, job.data.fingerprint, job.data.validation.fingerprint,
      serialize_preprocessing(solved.preprocessing), seconds_allowed(config), config.seed.value_or(0),
      config.class_weights.value_or(""), static_cast<int>(config.dtype.value()));
  return join_path(join_path(config.model_dir.value(), kTrialFolder), sha256(identity).substr(0, 12));
}

class Judge {
 public:
  Judge(const SolveJob& job, const TrialData& trial) : job_(job), trial_(trial) {}

  Metrics of_solved(const Checkpoint& model) {
    if (job_.has_validation())
      return pass_of(model).score(model, model.scored_dtype, trial_.data.validation, model.preprocessing, {});
    const OutOfFoldAnswers& all = model.out_of_fold.value();
    const int64_t classes = std::ssize(model.classes);
    SplitScorer scorer(job_.data.train, model, {});
    for (int64_t row = 0; row < std::ssize(all.examples); ++row) {
      if (std::ranges::binary_search(trial_.held_out, all.examples[row]))
        scorer.add(all.logits.values<float>().subspan(row * classes, classes), all.examples[row]);
    }
    return scorer.result();
  }

  /// What a model that was trained without the first fold is scored and calibrated by.
  OutOfFoldAnswers held_out_answers(const Checkpoint& model) {
    const OutputRows scores = pass_of(model).run(scoring_graph(model, model.scored_dtype), kScoresOutput,
                                                 trial_.data.validation, model.preprocessing, "Evaluating");
    const int64_t classes = scores.rows.columns();
    OutOfFoldAnswers answers = {
        job_.data.train.fingerprint, {}, Tensor(DType::F32, {scores.rows.rows(), classes})};
    for (int64_t row = 0; row < scores.rows.rows(); ++row) {
      answers.examples.push_back(trial_.held_out[scores.examples[row]]);
      std::ranges::copy(scores.rows[row], answers.logits.values<float>().begin() + row * classes);
    }
    return answers;
  }

 private:
  ModelPass pass_of(const Checkpoint& model) {
    backend_ = open_device(device_options(job_.config(), job_.host));
    return {model, *backend_, job_.config().loader_threads.value_or(0), job_.monitor};
  }

  const SolveJob& job_;
  const TrialData& trial_;
  std::unique_ptr<Backend> backend_;
};

void remove_tree(const std::string& folder) {
  if (!is_remote(folder)) return static_cast<void>(std::filesystem::remove_all(folder));
  const FolderEntries entries = list_entries(folder);
  for (const std::string& name : entries.files) remove_file(join_path(folder, name));
  for (const std::string& name : entries.folders) remove_tree(join_path(folder, name));
}

}  // namespace

std::optional<double> try_training_further(const SolveJob& job, const Offer& network, double seconds_spent,
                                           const StepRunner& take_steps, Solution& solution) {
  if (!job.config().time_budget && !job.config().max_model_mb) return std::nullopt;
  const TrialData trial = trial_data(job, solution);
  if (trial.data.train.empty() || trial.data.validation.empty()) return std::nullopt;
  const std::string folder = trial_folder(job, network, solution.model);
  const auto scored_images = static_cast<double>(2 * trial.data.validation.size() + job.data.test.size());
  const double seconds_left =
      seconds_allowed(job.config()) - seconds_spent - scored_images * network.seconds_per_image;
  std::optional<TrainRequest> request =
      checkpoint_steps(folder).empty()
          ? trial_request(job, network, seconds_left, solution.model, trial.data.train.size())
          : TrainRequest{{static_cast<const DataConfig&>(job.config()),
                          static_cast<const DeviceConfig&>(job.config())}};
  if (!request) {
    notice(
        "The time that is left is too short to train more than the classifier; a longer --time_budget allows "
        "it.");
    return std::nullopt;
  }
  request->config.model_dir = folder;
  request->may_store_activations = true;
  notice("Training more layers of {}, which are kept if they score better.", network.name);
  TrainResult trained;
  try {
    trained = take_steps(std::move(*request), trial.data);
  } catch (const Error& error) {
    notice("That failed, so the classifier alone is the model: {}.", error.what());
    return std::nullopt;
  }
  if (trained.stopped) throw Interrupted();

  Judge judge(job, trial);
  const Task& task = task_named(solution.model.task);
  const Criterion& criterion = task.usual_criterion();
  const Metrics solved = judge.of_solved(solution.model);
  const Evaluation& scores = trained.evaluation.value();
  const double before = criterion.of(solved).value_or(NAN), after = criterion.of(scores).value_or(NAN);
  const bool is_better = trained.step > 0 && criterion.prefers(after, before);
  notice("On the same {} images, that has {} and the classifier alone {}, so it is {}.", scores.examples,
         criterion.describe(after), criterion.describe(before), is_better ? "kept" : "dropped");
  Candidate& chosen = *std::ranges::find(solution.candidates, true, &Candidate::chosen);
  chosen.chosen = !is_better;
  solution.candidates.push_back({network.name, chosen.resize_mode, "trained", scores.examples,
                                 task.headline().of(scores), scores.loss, chosen.megabytes,
                                 chosen.images_per_second, is_better});
  const std::string deciding =
      unordered_fingerprint(job.has_validation() ? job.data.validation : job.data.train);
  solution.model.chosen_on = deciding;
  if (!is_better) return std::nullopt;

  Checkpoint model = read_checkpoint(trained.checkpoint_path);
  if (!job.has_validation()) model.out_of_fold = judge.held_out_answers(model);
  model.progress = solution.model.progress;
  model.chosen_on = deciding;
  solution.model = std::move(model);
  solution.train_loss = trained.train_loss;
  return task.headline().of(solved);
}

void remove_trial(const std::string& model_dir) {
  if (const std::string folder = join_path(model_dir, kTrialFolder); is_folder(folder)) remove_tree(folder);
}

}  // namespace resnet
