#pragma once

#include <bitset>
#include <memory>

#include "features/linear/folds.h"
#include "features/linear/linear_model.h"
#include "runtime/monitor.h"
#include "tasks/task.h"

namespace resnet {

/// What a linear model is to learn. The references must outlive whatever is made from it.
struct LinearProblem {
  const Matrix& features;  ///< a row for each example
  int64_t width = 0;       ///< how many of their first columns count
  const DataSplit& examples;
  std::span<const int> folds;  ///< of each example
  const Task& task;
  int64_t outputs = 0;
  LossOptions loss;
  std::vector<float> class_weights;
  int threads = 0;
  /// If there is one, models learn what to add to it, and only that is penalised. It has their width.
  const LinearModel* start = nullptr;
};

using FoldSet = std::bitset<kFolds>;

/// Linear models of one problem, each of which leaves out some folds. They minimise the sum of their
/// examples' losses plus `penalty` / 2 times their squared weights, on features that are standardised, and
/// scaled to a mean squared length of 1. They are solved side by side on the processor, since one wide
/// product is far faster than many narrow ones.
class LinearFits {
 public:
  LinearFits(const LinearProblem& problem, std::vector<FoldSet> left_out);

  /// Starts from the solutions before, so it is quickest for penalties that fall by one factor. `tolerance`
  /// is a share of the minimum. A very large problem gets few steps, and false is returned if they did not
  /// suffice. Throws Interrupted, on this rank alone.
  bool solve(double penalty, double tolerance, const Monitor& monitor);

  struct Outcomes {
    Matrix losses, hits;  ///< a row for each example, and a column for each model
  };
  Outcomes outcomes();
  /// It reads the features as they were given.
  LinearModel model(int64_t index) const;

 private:
  void measure_features(const LinearProblem& problem);
  TensorMap block_from(const LinearProblem& problem, int64_t first) const;
  void load(std::span<const float> weights);
  double evaluate(std::span<const float> weights, std::span<float> gradient, double penalty);

  std::vector<FoldSet> left_out_;
  const LinearModel* start_;
  int64_t examples_, outputs_;
  int64_t block_rows_;
  std::vector<float> means_, scales_;
  std::vector<TensorMap> blocks_;  ///< the programs' inputs
  Shape shape_;                    ///< of the weights: [features and a constant, models * outputs]
  std::vector<float> weights_, earlier_weights_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Program> descending_, judging_;
};

}  // namespace resnet
