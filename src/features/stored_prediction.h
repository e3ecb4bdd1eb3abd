#pragma once

#include "runtime/batch_prediction.h"

namespace resnet {

/// `predict_each`, by way of the feature store, so that a known image costs only the classifier. It leaves
/// the store alone for a request of one batch or less, for several views, and for a model whose answers need
/// more than its features. No other thread may use `predictor` meanwhile. `batch_size` is one that the user
/// asked for. Without it, the body runs at the size that other commands take.
void predict_through_store(Predictor& predictor, int64_t count, const ImageReader& read,
                           const BatchOptions& options, std::optional<int> batch_size,
                           const AnswerVisitor& visit);

}  // namespace resnet
