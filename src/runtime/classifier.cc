#include "resnet/classifier.h"

#include <mutex>

#include "checkpoint/model_dir.h"
#include "checkpoint/serving_file.h"
#include "core/error.h"
#include "io/file.h"
#include "runtime/device.h"
#include "runtime/predictor.h"

namespace resnet {

struct Classifier::Parts {
  Parts(const std::string& path, const ClassifierOptions& options)
      : predictor(open_checkpoint(model_source(path)),
                  open_device({.device = options.device, .threads = options.threads})) {}

  Predictor predictor;
  std::mutex turn;
};

Classifier::Classifier(const std::string& path, const ClassifierOptions& options)
    : parts_(std::make_shared<Parts>(path, options)) {}

const std::vector<std::string>& Classifier::classes() const { return parts_->predictor.model().classes; }

std::vector<Prediction> Classifier::classify(std::string_view image, int top_k) const {
  if (top_k < 1) fail_usage("top_k must be at least 1, not {}", top_k);
  Predictor& predictor = parts_->predictor;
  Tensor batch = predictor.make_batch(1);
  preprocess(image, predictor.model().preprocessing, batch.bytes());
  const std::scoped_lock lock(parts_->turn);
  const Tensor logits = predictor.run(batch).logits;
  std::vector<Prediction> predictions;
  for (const auto& [index, probability] : rank_classes(logits.values<float>(), top_k))
    predictions.push_back({index, classes()[index], probability});
  return predictions;
}

std::vector<Prediction> Classifier::classify_file(const std::string& path, int top_k) const {
  try {
    return classify(read_file(path), top_k);
  } catch (const BadImage& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace resnet
