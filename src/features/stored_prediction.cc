#include "features/stored_prediction.h"

#include "core/shape.h"
#include "features/extractor.h"
#include "runtime/passes/batch_size.h"

namespace resnet {

void predict_through_store(Predictor& predictor, int64_t count, const ImageReader& read,
                           const BatchOptions& options, std::optional<int> batch_size,
                           const AnswerVisitor& visit) {
  // Padding a few images to the store's batch would take many times as long as they do alone.
  const bool is_few = count <= options.batch_size;
  if (is_few || !options.views.empty() || !predictor.has_separate_classifier())
    return predict_each(predictor, count, decoding(read, predictor), options, visit);

  const DeviceFacts device = facts_of(predictor.backend());
  const int64_t batch_on_replica = batch_size ? ceil_div(*batch_size, device.replicas)
                                              : feature_batch_size(predictor.model().inference, device);
  FeatureExtractor extractor(predictor.backend(), predictor.model().inference,
                             {.preprocessing = predictor.model().preprocessing,
                              .dtype = predictor.dtype(),
                              .batch_size = batch_on_replica,
                              .threads = options.threads});
  const auto read_or_skip = [&](int64_t index) -> Example {
    try {
      return {.file = read(index)};
    } catch (const Error& error) {
      throw BadImage(error.what());
    }
  };
  const auto classify = [&](std::span<const ImageFeatures> images) {
    const Predictor::Outputs outputs = predictor.run_classifier(extractor.as_batch(images));
    for (int64_t row = 0; row < std::ssize(images); ++row) {
      const ImageFeatures& image = images[row];
      const bool failed = image.values.empty();
      visit(image.index,
            failed ? Answer{.error = image.error} : answer_of(predictor, outputs, row, options.top_k));
    }
  };
  extractor.run(count, read_or_skip, classify, Monitor());
}

}  // namespace resnet
