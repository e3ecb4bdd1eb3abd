#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "call.h"
#include "keywords.h"
#include "runtime/predictor.h"

namespace resnet::python {

/// A model that predicts. Safe from several threads.
class LoadedModel {
 public:
  /// A file's path, or else its content.
  using Input = std::pair<bool, std::string>;
  /// A class's index, its probability, and whether the model decides on it.
  using Score = std::tuple<int, float, bool>;
  /// The cause of any failure, the scores, whether the image is unknown, and its embedding.
  using Output = std::tuple<std::string, std::vector<Score>, std::optional<bool>, std::vector<float>>;

  LoadedModel(const LoadConfig& config, Call& call);

  const std::vector<std::string>& classes() const { return predictor_.model().classes; }
  DType dtype() const { return predictor_.dtype(); }

  /// Runs the inputs as one batch.
  std::vector<Output> predict(const std::vector<Input>& inputs, int top_k, bool tta, bool embeddings,
                              Call& call);

 private:
  /// Worked out once, since that posts a notice.
  const Views& views();

  Predictor predictor_;
  std::once_flag has_views_;
  Views views_;
};

}  // namespace resnet::python
