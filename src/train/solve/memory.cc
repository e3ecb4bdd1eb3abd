// Each fold of the good images gives a part of the memory. An image is scored by the other folds' parts,
// which owe nothing to it, and those scores set the threshold. The whole memory can only lower a score, so
// the rate of false alarms errs on the safe side.
#include "train/solve/memory.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/error.h"
#include "core/notice.h"
#include "core/thread_pool.h"
#include "data/loader/subset.h"
#include "features/linear/folds.h"
#include "features/memory/patches.h"
#include "features/memory/spread.h"
#include "nn/body.h"
#include "settings/options.h"
#include "tasks/anomaly/alarms.h"
#include "train/run/pixel_warnings.h"
#include "train/solve/frozen_network.h"

namespace resnet {
namespace {

using Places = std::vector<int64_t>;

/// Searching so many takes a fifth of the operations of DINOv2-small's first eight blocks.
constexpr int64_t kMostRemembered = 8000;
constexpr int64_t kMostValuesInMemory = int64_t{1} << 28;

Places places_in(const DataSplit& split, bool are_defective) {
  Places places;
  for (int64_t place = 0; place < split.size(); ++place) {
    if (split.classes_of(place).empty() != are_defective) places.push_back(place);
  }
  return places;
}

double false_alarms_of(const SolveJob& job) { return job.config().false_alarms.value_or(kUsualFalseAlarms); }

/// As `kMemoryVariable`. Rows come again in place of those left out, since a variable keeps its shape.
Tensor memory_of(const std::array<Rows, kFolds>& parts, std::optional<int> without_fold) {
  Rows rows;
  int64_t count = 0;
  for (int fold = 0; fold < kFolds; ++fold) {
    count += std::ssize(parts.at(fold));
    if (fold != without_fold) std::ranges::copy(parts.at(fold), std::back_inserter(rows));
  }
  const int64_t width = std::ssize(rows.at(0));
  Tensor memory(DType::F32, {1, 1, width, count});
  const std::span<float> values = memory.values<float>();
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < width; ++i) values[i * count + row] = rows[row % rows.size()][i];
  }
  return memory;
}

class Memorizer {
 public:
  Memorizer(const SolveJob& job, Checkpoint weights)
      : job_(job),
        train_(job.data.train),
        backend_(open_device(device_options(job.config(), job.host))),
        plan_(plan_on_features(job, Origin::Kind::Pretrained, weights, ResizeMode::Squash,
                               facts_of(*backend_))),
        network_(patch_network(plan_.info.inference)),
        model_{plan_.info} {
    for (const Variable& variable : network_.graph.variables())
      backend_->set_variable(variable.name,
                             model_.tensors[variable.name] = weights.tensors.at(variable.name));
    extractor_ =
        std::make_unique<FeatureExtractor>(*backend_, network_.graph,
                                           ExtractorOptions{.preprocessing = plan_.info.preprocessing,
                                                            .dtype = plan_.step.dtype,
                                                            .batch_size = plan_.eval_batch_size,
                                                            .threads = plan_.loader_threads,
                                                            .activity = "Reading patches"});
  }

  Checkpoint run() {
    warn_about_pixels(plan_);
    read_good_images();
    const std::array<Rows, kFolds> parts = choose_parts();
    for (int fold = 0; fold < kFolds; ++fold) score_fold(fold, memory_of(parts, fold));
    const auto good_scores = scores_ | std::views::values;
    model_.readout.alarm = fit_alarm({good_scores.begin(), good_scores.end()}, false_alarms_of(job_));

    const Tensor& memory = model_.tensors[kMemoryVariable] = memory_of(parts, {});
    model_.inference = remembering_graph(network_, memory.shape().back());
    notice("Remembering {} of the {} patches of {} good images, with {}.", memory.shape().back(),
           good_.rows.rows() * network_.patches(), good_.rows.rows(), describe(model_.readout));
    if (!job_.has_validation()) {
      score_defects(memory);
      model_.out_of_fold = answers();
    }
    return std::move(model_);
  }

 private:
  void read_good_images() {
    Places places = places_in(train_, /*are_defective=*/false);
    if (const int64_t most = kMostValuesInMemory / extractor_->width(); std::ssize(places) > most) {
      Places sample = steady_sample(subset(train_, places), most, /*most_classes=*/1);
      for (int64_t& place : sample) place = places[place];
      notice("The memory is made from a sample of {} of the {} good images.", sample.size(), places.size());
      places = std::move(sample);
    }
    const DataSplit images = subset(train_, places);
    good_.rows =
        Matrix(images.size(), extractor_->width(), fmt::format("the patches of {} images", images.size()));
    Places usable;
    const auto keep = [&](std::span<const ImageFeatures> batch) {
      for (const ImageFeatures& image : batch) {
        std::ranges::copy(image.values, good_.rows[std::ssize(usable)].begin());
        usable.push_back(image.index);
        good_.examples.push_back(places[image.index]);
      }
    };
    extractor_->run(images, keep, job_.monitor);
    good_.rows.shorten(std::ssize(usable));
    require_enough_usable(images, usable, plan_.info.classes, plan_.order.max_bad_fraction);
    folds_ = assign_folds(subset(train_, good_.examples), mean_patches(), job_.threads());
    if (std::ranges::count(folds_, folds_[0]) == std::ssize(folds_))
      fail(
          "the good images are all copies or of one group, so none can be held out to set a threshold; add "
          "others");
  }

  std::span<const float> patch(int64_t row, int64_t index) const {
    return good_.rows[row].subspan(index * network_.width, network_.width);
  }

  /// By which near-duplicates are found.
  Matrix mean_patches() const {
    Matrix means(good_.rows.rows(), network_.width, "the images' mean patches");
    for (int64_t row = 0; row < means.rows(); ++row) {
      for (int64_t index = 0; index < network_.patches(); ++index)
        add_scaled(means[row], 1 / static_cast<float>(network_.patches()), patch(row, index));
    }
    return means;
  }

  std::array<Rows, kFolds> choose_parts() const {
    job_.monitor.progress({"Choosing the patches to remember"});
    std::array<Rows, kFolds> parts;
    for (int64_t row = 0; row < good_.rows.rows(); ++row) {
      for (int64_t index = 0; index < network_.patches(); ++index)
        parts.at(folds_[row]).push_back(patch(row, index));
    }
    const auto poll = [&] { job_.monitor.poll_alone(); };
    ThreadPool(job_.threads()).for_each(kFolds, [&](int64_t fold, int /*thread*/) {
      parts.at(fold) = spread_sample(parts.at(fold), kMostRemembered / kFolds, poll);
    });
    return parts;
  }

  ForwardPass search_in(const Tensor& memory) {
    backend_->set_variable(kMemoryVariable, memory);
    return {*backend_, search_graph(network_, memory.shape().back()), kLogitsOutput, plan_.eval_batch_size};
  }

  /// Each image's `index` is its place among `places`.
  void score(ForwardPass& search, std::span<const ImageFeatures> images, const Places& places) {
    job_.monitor.poll();
    const Tensor scores = search.run_batch(extractor_->as_batch(images));
    for (size_t row = 0; row < images.size(); ++row)
      scores_[places[images[row].index]] = scores.values<float>()[row];
  }

  void score_fold(int fold, const Tensor& memory) {
    ForwardPass search = search_in(memory);
    std::vector<ImageFeatures> batch;
    for (int64_t row = 0; row < good_.rows.rows(); ++row) {
      if (folds_[row] == fold)
        batch.push_back({.index = row, .values = {good_.rows[row].begin(), good_.rows[row].end()}});
      const bool is_last = row + 1 == good_.rows.rows();
      if (std::ssize(batch) == extractor_->batch_size() || (is_last && !batch.empty()))
        score(search, std::exchange(batch, {}), good_.examples);
    }
  }

  void score_defects(const Tensor& memory) {
    const Places places = places_in(train_, /*are_defective=*/true);
    if (places.empty()) return;
    ForwardPass search = search_in(memory);
    const auto score_batch = [&](std::span<const ImageFeatures> images) { score(search, images, places); };
    extractor_->run(subset(train_, places), score_batch, job_.monitor);
  }

  OutOfFoldAnswers answers() const {
    OutOfFoldAnswers answers = {train_.fingerprint, {}, Tensor(DType::F32, {std::ssize(scores_), 1})};
    for (const auto& [place, score] : scores_) {
      answers.logits.values<float>()[answers.examples.size()] = score;
      answers.examples.push_back(place);
    }
    return answers;
  }

  const SolveJob& job_;
  const DataSplit& train_;
  std::unique_ptr<Backend> backend_;
  Plan plan_;
  PatchNetwork network_;
  Checkpoint model_;
  std::unique_ptr<FeatureExtractor> extractor_;
  OutputRows good_;                  ///< each usable image's patches, and its place in the training split
  std::vector<int> folds_;           ///< of those
  std::map<int64_t, float> scores_;  ///< by place
};

}  // namespace

void require_enough_to_remember(const SolveJob& job) {
  require_enough_for_alarm(std::ssize(places_in(job.data.train, /*are_defective=*/false)),
                           false_alarms_of(job));
}

Solution remember(const SolveJob& job, const std::string& name, Checkpoint weights) {
  weights.classes.clear();  // its classifier has no part in this
  Solution solution = {.model = Memorizer(job, std::move(weights)).run(), .train_loss = NAN};
  int64_t bytes = 0;
  for (const auto& [variable, tensor] : solution.model.tensors) bytes += std::ssize(tensor.bytes());
  solution.candidates = {{.pretrained = name,
                          .resize_mode = std::string(name_of(resize_mode_of(solution.model.preprocessing))),
                          .features = "patches",
                          .megabytes = static_cast<double>(bytes) / 1e6,
                          .chosen = true}};
  return solution;
}

}  // namespace resnet
