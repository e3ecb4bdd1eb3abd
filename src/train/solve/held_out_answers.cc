#include "train/solve/held_out_answers.h"

#include <algorithm>

#include "core/thread_pool.h"

namespace resnet {
namespace {

struct Answerer {
  const LinearModel* model;
  const Matrix* features;
};

/// `answerers` are those of the first folds.
OutOfFoldAnswers gather(const std::vector<Answerer>& answerers, const Sample& sample, const SolveJob& job) {
  constexpr int64_t kMostLogits = int64_t{1} << 25;
  std::vector<int64_t> all;
  for (int64_t row = 0; row < sample.examples.size(); ++row) {
    if (sample.folds[row] < std::ssize(answerers)) all.push_back(row);
  }
  const int64_t count = std::min(std::ssize(all), kMostLogits / sample.classes);
  OutOfFoldAnswers answers = {job.data.train.fingerprint, std::vector<int64_t>(count),
                              Tensor(DType::F32, {count, sample.classes})};
  const std::span<float> logits = answers.logits.values<float>();
  ThreadPool(job.threads()).for_each(count, [&](int64_t i, int /*thread*/) {
    const int64_t row = all[i * std::ssize(all) / count];
    const auto [model, features] = answerers[sample.folds[row]];
    answers.examples[i] = sample.places[row];
    model->apply((*features)[row], logits.subspan(i * sample.classes, sample.classes));
  });
  return answers;
}

}  // namespace

OutOfFoldAnswers answers_of(const Contest& contest, const SolveJob& job) {
  std::vector<Answerer> answerers;
  for (int fold = 0; fold < kFolds; ++fold) {
    const Entry& entry = contest.winner(contest.is_nested() ? std::optional(fold) : std::nullopt);
    answerers.push_back({&entry.result.models.at(fold), entry.features.get()});
  }
  return gather(answerers, contest.sample(), job);
}

OutOfFoldAnswers answers_at(double penalty, const LinearProblem& problem, const Sample& sample,
                            const SolveJob& job) {
  constexpr int64_t kMostMultiplicationsInPass = int64_t{1} << 32;
  const bool is_quick = sample.examples.size() * problem.width * sample.classes <= kMostMultiplicationsInPass;
  std::deque<LinearModel> models;
  std::vector<Answerer> answerers;
  for (int fold = 0; fold < (is_quick ? kFolds : 1); ++fold) {
    models.push_back(fit_linear_model(problem, penalty, job.monitor, FoldSet().set(fold)).model);
    answerers.push_back({&models.back(), &problem.features});
  }
  return gather(answerers, sample, job);
}

}  // namespace resnet
