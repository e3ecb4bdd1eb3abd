#include "inspect/calibrate/familiarity.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "data/loader/subset.h"
#include "graph/mixed_precision.h"
#include "inspect/calibrate/prototypes.h"
#include "nn/network.h"
#include "runtime/predictor.h"

namespace resnet {
namespace {

constexpr int kFolds = 5;

DataSplit sample_of(const DataSplit& train, int64_t classes) {
  constexpr int64_t kUsualImages = 2000;
  return stratified_sample(train, std::max(kUsualImages, kImagesPerPrototype * classes), classes, /*seed=*/0);
}

/// The keys are hashes, so dealing them in order is a random choice that leaves no fold empty.
std::map<uint64_t, int> folds_by_key(const std::vector<uint64_t>& side_keys) {
  std::map<uint64_t, int> folds;
  for (const uint64_t key : side_keys) folds.try_emplace(key);
  int dealt = 0;
  for (auto& [key, fold] : folds) fold = dealt++ % kFolds;
  return folds;
}

float nearest_cosine(std::span<const float> direction, const Tensor& prototypes) {
  float nearest = -1;
  for (int64_t row = 0; row < prototypes.shape()[0]; ++row)
    nearest = std::max(nearest, dot(direction, row_of(prototypes, row)));
  return nearest;
}

}  // namespace

// A concatenation gives a key to each image that has none.
TrainingFeatures::TrainingFeatures(const Checkpoint& model, const ModelPass& pass,
                                   const Preprocessing& preprocessing, const DataSplit& train, int threads)
    : model_(model),
      pass_(pass),
      preprocessing_(preprocessing),
      threads_(threads),
      train_(train.keys.empty() ? concatenation({train}) : train),
      sample_(sample_of(train_, std::ssize(model.classes))),
      sampled_(directions_of(sample_)) {}

Tensor TrainingFeatures::references() const {
  ThreadPool pool(threads_);
  return prototypes_of(sampled_.rows, pool);
}

std::vector<float> TrainingFeatures::out_of_fold_familiarities() const {
  const std::map<uint64_t, int> folds = folds_by_key(train_.side_keys());
  const auto fold_of = [&](const DataSplit& split, int64_t example) {
    return folds.at(split.side_keys()[example]);
  };
  ThreadPool pool(threads_);
  std::vector<Tensor> prototypes_without_fold;
  for (int fold = 0; fold < kFolds; ++fold) {
    std::vector<int64_t> others;
    for (int64_t row = 0; row < sampled_.rows.rows(); ++row) {
      if (fold_of(sample_, sampled_.examples[row]) != fold) others.push_back(row);
    }
    if (others.empty())
      fail(
          "--unknown needs training images of several groups; add some, or name other images with "
          "--data_dir");
    prototypes_without_fold.push_back(prototypes_of(rows_of(sampled_.rows, others), pool));
  }
  const OutputRows all = sample_.size() == train_.size() ? sampled_ : directions_of(train_);
  std::vector<float> familiarities(train_.size(), -1);
  pool.for_each(all.rows.rows(), [&](int64_t row, int /*thread*/) {
    const int64_t example = all.examples[row];
    familiarities[example] = nearest_cosine(all.rows[row], prototypes_without_fold[fold_of(train_, example)]);
  });
  return familiarities;
}

OutputRows TrainingFeatures::directions_of(const DataSplit& split) const {
  const Graph network = with_mixed_precision(model_.inference, model_.calibration.dtype);
  OutputRows features = pass_.run(network, kFeaturesOutput, split, preprocessing_, "Computing features");
  for (int64_t row = 0; row < features.rows.rows(); ++row) scale_to_unit_length(features.rows[row]);
  return features;
}

}  // namespace resnet
