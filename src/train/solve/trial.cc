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
  const bool is_chosen = network.name == solved.progress.at(kChosenNetworkKey);
  if (passes < kFewestEpochs * (is_chosen ? kPassesOfLastLayers : kPassesOfAllLayers)) return std::nullopt;
  TrainRequest request = job.request;
  TrainConfig& config = request.config;
  config.pretrained = network.name;
  // Left open, it is squash too, and training then cuts nothing off.
  if (const ResizeMode mode = resize_mode_of(solved.preprocessing); mode != ResizeMode::Squash)
    config.resize_mode = name_of(mode);
  config.fine_tune = config.clean = config.allow_changes = std::nullopt;
  config.max_model_mb.reset();
  config.classes.reset();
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

/// Nothing if there is no time, or it fails.
std::optional<TrainResult> train_further(const SolveJob& job, const Offer& network, const TrialData& trial,
                                         double seconds_spent, const StepRunner& take_steps,
                                         const Checkpoint& solved) {
  const std::string folder = trial_folder(job, network, solved);
  const auto scored_images = static_cast<double>(2 * trial.data.validation.size() + job.data.test.size());
  const double seconds_left =
      seconds_allowed(job.config()) - seconds_spent - scored_images * network.seconds_per_image;
  std::optional<TrainRequest> request =
      checkpoint_steps(folder).empty()
          ? trial_request(job, network, seconds_left, solved, trial.data.train.size())
          : TrainRequest{{static_cast<const DataConfig&>(job.config()),
                          static_cast<const DeviceConfig&>(job.config())}};
  if (!request) {
    notice("The time that is left is too short to train more of {}; a longer --time_budget allows it.",
           network.name);
    return std::nullopt;
  }
  request->config.model_dir = folder;
  request->may_store_activations = true;
  notice("Training more layers of {}, which are kept if they score better.", network.name);
  try {
    TrainResult trained = take_steps(std::move(*request), trial.data);
    if (trained.stopped) throw Interrupted();
    return trained;
  } catch (const Error& error) {
    notice("That failed, and is dropped: {}.", error.what());
    return std::nullopt;
  }
}

/// The chosen one, and then under --max_model_mb the smaller ones, which gain the most by training.
std::vector<Offer> networks_to_train(const SolveJob& job, const std::vector<Offer>& offers,
                                     const Solution& solution) {
  const auto chosen = std::ranges::find(offers, solution.model.progress.at(kChosenNetworkKey), &Offer::name);
  std::vector<Offer> networks = {*chosen};
  const auto took_part = [&](const Offer& offer) {
    return std::ranges::find(solution.candidates, offer.name, &Candidate::pretrained)->why_skipped.empty();
  };
  if (job.config().max_model_mb)
    std::copy_if(offers.begin(), chosen, std::back_inserter(networks), took_part);
  return networks;
}

void add_candidate(std::vector<Candidate>& candidates, const std::string& network, const Evaluation& scores,
                   const Task& task, bool is_best) {
  const Candidate& frozen = *std::ranges::find(candidates, network, &Candidate::pretrained);
  Candidate& best = *std::ranges::find(candidates, true, &Candidate::chosen);
  best.chosen = !is_best;
  candidates.push_back({network, best.resize_mode, "trained", scores.examples, task.headline().of(scores),
                        scores.loss, frozen.megabytes, frozen.images_per_second, is_best});
}

}  // namespace

std::optional<double> try_training_further(const SolveJob& job, const std::vector<Offer>& offers,
                                           Clock::time_point began, const StepRunner& take_steps,
                                           Solution& solution) {
  if (!job.config().time_budget && !job.config().max_model_mb) return std::nullopt;
  const TrialData trial = trial_data(job, solution);
  if (trial.data.train.empty() || trial.data.validation.empty()) return std::nullopt;
  const Task& task = task_named(solution.model.task);
  const Criterion& criterion = task.usual_criterion();
  Judge judge(job, trial);
  const Metrics solved = judge.of_solved(solution.model);
  double best_score = criterion.of(solved).value_or(NAN);
  std::optional<std::pair<std::string, TrainResult>> best;
  for (const Offer& network : networks_to_train(job, offers, solution)) {
    const std::optional<TrainResult> trained =
        train_further(job, network, trial, seconds_since(began), take_steps, solution.model);
    if (!trained) continue;
    const Evaluation& scores = trained->evaluation.value();
    const double score = criterion.of(scores).value_or(NAN);
    const bool is_best = trained->step > 0 && criterion.prefers(score, best_score);
    notice("On the same {} images, that has {} and the best so far {}, so it is {}.", scores.examples,
           criterion.describe(score), criterion.describe(best_score), is_best ? "kept" : "dropped");
    add_candidate(solution.candidates, network.name, scores, task, is_best);
    solution.model.chosen_on =
        unordered_fingerprint(job.has_validation() ? job.data.validation : job.data.train);
    if (!is_best) continue;
    best_score = score;
    best.emplace(network.name, *trained);
  }
  if (!best) return std::nullopt;

  Checkpoint model = read_checkpoint(best->second.checkpoint_path);
  if (!job.has_validation()) model.out_of_fold = judge.held_out_answers(model);
  model.progress = solution.model.progress;
  model.progress[kChosenNetworkKey] = best->first;
  model.chosen_on = solution.model.chosen_on;
  solution.model = std::move(model);
  solution.train_loss = best->second.train_loss;
  return task.headline().of(solved);
}

void remove_trial(const std::string& model_dir) {
  if (const std::string folder = join_path(model_dir, kTrialFolder); is_folder(folder)) remove_tree(folder);
}

}  // namespace resnet
