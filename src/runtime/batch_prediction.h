#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/predictor.h"

namespace resnet {

/// The logits are valid during the visit.
struct Answer : Decision {
  std::string error;                ///< the cause, if there is no decision
  std::span<const float> features;  ///< valid during the visit; empty if there are none, or on an error
  std::optional<Familiarity> familiarity;  ///< if the model is calibrated for it

  bool is_unknown() const { return familiarity && familiarity->is_unknown; }
};

using AnswerVisitor = std::function<void(int64_t index, const Answer& answer)>;

/// For one row of `outputs`, which must outlive it.
Answer answer_of(const Predictor& predictor, const Predictor::Outputs& outputs, int64_t row, int top_k);

struct BatchOptions {
  int top_k = 5;
  int batch_size = 16;
  int threads = 0;  ///< that decode; 0 means one for each core
  Views views;      ///< to average over; none means the image as it is
};

/// Gives the bytes of an image file, from several threads at once. An Error fails that image alone.
using ImageReader = std::function<std::string(int64_t index)>;
/// Its errors leave out the path, which the caller knows. `paths` must outlive it.
ImageReader file_reader(const std::vector<std::string>& paths);

/// Preprocesses an image into a row of a batch, on the same terms.
using ImageWriter = std::function<void(int64_t index, std::span<std::byte> row)>;
/// `predictor` must outlive it.
ImageWriter decoding(ImageReader read, const Predictor& predictor);

/// Classifies `count` images, and calls `visit` for each in order.
void predict_each(Predictor& predictor, int64_t count, const ImageWriter& write, const BatchOptions& options,
                  const AnswerVisitor& visit);

}  // namespace resnet
