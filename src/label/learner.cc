#include "label/learner.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/random.h"
#include "core/shape.h"
#include "core/thread_pool.h"
#include "features/linear/cross_validation.h"

namespace resnet::label {
namespace {

/// They have no source, since only their targets, keys and groups are asked for.
DataSplit examples_of(const std::vector<int64_t>& images, const Collection& collection,
                      const Labels& labels) {
  DataSplit examples = {.targets = Targets(labels.are_several() ? TargetKind::ClassSet : TargetKind::Class)};
  for (const int64_t image : images) {
    const std::vector<int32_t>& classes = labels.marks()[image].classes;
    labels.are_several() ? examples.targets.add_classes(classes) : examples.targets.add_class(classes[0]);
    examples.keys.push_back(hash_name(collection.name(image)));
    const std::string& group = collection.images[image].group;
    examples.groups.push_back(group.empty() ? 0 : hash_name(group));
  }
  return examples;
}

float margin_of(std::vector<float> probabilities, bool several) {
  if (several) {
    const auto distance = [](float probability) { return std::abs(2 * probability - 1); };
    return distance(std::ranges::min(probabilities, {}, distance));
  }
  std::ranges::partial_sort(probabilities, probabilities.begin() + 2, std::greater());
  return probabilities[0] - probabilities[1];
}

}  // namespace

Lesson::Lesson(const Collection& collection, const Labels& labels, const FeatureFeed& feed,
               int64_t most_images, int threads)
    : classes_(std::ssize(labels.classes())), threads_(threads) {
  for (int64_t image = 0; image < std::ssize(labels.marks()); ++image) {
    if (labels.marks()[image].status == LabelStatus::Confirmed && feed.has(image)) images_.push_back(image);
  }
  if (std::ssize(images_) > most_images) images_.resize(most_images);  // their order is random
  examples_ = examples_of(images_, collection, labels);
  const std::vector<int64_t> counts = class_counts(examples_, classes_);
  const int64_t present = classes_ - std::ranges::count(counts, 0);
  can_be_learnt_ = images_.size() > 1 && present >= (labels.are_several() ? 1 : 2);
  features_ = rows_of(feed.rows(), images_);
  if (can_be_learnt_) folds_ = assign_folds(examples_, features_, threads);
}

LinearProblem Lesson::problem(const Task& task) const {
  return {features_, features_.columns(), examples_, folds_, task, classes_, {}, {}, threads_};
}

Classifier learn(const Lesson& lesson, const LinearModel* names, const Task& task, const Monitor& monitor) {
  Classifier classifier = {.uses_names = names != nullptr};
  if (!lesson.can_be_learnt()) {
    if (names != nullptr) classifier.model = *names;
    return classifier;
  }
  LinearProblem problem = lesson.problem(task);
  Trial trial = cross_validate(problem, /*nested=*/false, monitor).overall;
  if (names != nullptr) {
    problem.start = names;
    Trial with_names = cross_validate(problem, /*nested=*/false, monitor).overall;
    classifier.uses_names = with_names.total_loss() <= trial.total_loss();
    if (classifier.uses_names) {
      trial = std::move(with_names);
    } else {
      problem.start = nullptr;
    }
  }
  classifier.model = fit_linear_model(problem, trial.penalty, monitor).model;
  for (size_t row = 0; row < trial.hits.size(); ++row)
    classifier.hits[lesson.images()[row]] = trial.hits[row];
  return classifier;
}

Guesses guess_all(const LinearModel& model, const FeatureFeed& feed, const std::vector<int64_t>& images,
                  const ClassTask& task, int threads) {
  const auto count = static_cast<size_t>(feed.rows().rows());
  Guesses guesses = {std::vector<std::vector<int32_t>>(count), std::vector<float>(count),
                     std::vector<float>(count)};
  const bool several = task.target_kind() == TargetKind::ClassSet;
  ThreadPool(threads).for_each(std::ssize(images), [&](int64_t place, int /*thread*/) {
    const int64_t image = images[place];
    std::vector<float> logits(model.bias.size());
    model.apply(feed.rows()[image], logits);
    guesses.classes[image] = task.answer(logits, {});
    guesses.probabilities[image] = static_cast<float>(std::exp(-task.loss(logits, guesses.classes[image])));
    guesses.margins[image] = margin_of(task.probabilities(logits), several);
  });
  return guesses;
}

}  // namespace resnet::label
