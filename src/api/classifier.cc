#include "resnet/classifier.h"

#include "api/public_errors.h"
#include "checkpoint/model_dir.h"
#include "checkpoint/serving_file.h"
#include "core/dtype.h"
#include "core/error.h"
#include "io/file.h"
#include "runtime/batch_prediction.h"
#include "runtime/device.h"

namespace resnet {
namespace {

void require_positive(const char* name, int value) {
  if (value < 1) fail_usage("{} must be at least 1, not {}", name, value);
}

}  // namespace

struct Classifier::Parts {
  Parts(const std::string& path, const ClassifierOptions& chosen)
      : options(chosen),
        predictor(open_checkpoint(model_source(path)),
                  open_device({.device = options.device, .threads = options.threads}), options.dtype) {}

  Classification labelled(const Answer& answer) const {
    Classification result = {.error = answer.error, .unknown = answer.unknown.value_or(false)};
    for (const auto& [index, probability, present] : answer.ranked) {
      result.predictions.push_back({index, predictor.model().classes[index], probability});
      if (present) result.answer.push_back(index);
    }
    return result;
  }

  std::vector<Classification> classify_each(int64_t count, const ImageReader& read, int top_k,
                                            const Controls& controls) {
    require_positive("top_k", top_k);
    const Monitor monitor(host_of(controls));
    const ContextScope scope(monitor.context());
    std::vector<Classification> results;
    const auto report = [&] {
      if (std::ssize(results) < count) monitor.poll();
      monitor.progress({"Predicting", std::ssize(results), count});
    };
    const auto collect = [&](int64_t /*index*/, const Answer& answer) {
      results.push_back(labelled(answer));
      report();
    };
    with_public_errors([&] {
      report();
      predict_each(predictor, count, read, {top_k, options.batch_size, options.threads}, collect);
    });
    return results;
  }

  ClassifierOptions options;
  Predictor predictor;
};

Classifier::Classifier(const std::string& path, const ClassifierOptions& options, const Controls& controls) {
  require_positive("batch_size", options.batch_size);
  if (options.dtype && options.dtype != DType::F32 && !is_half(*options.dtype))
    fail_usage("dtype must be F32, BF16, F16 or empty, not {}", name_of(*options.dtype));
  const ContextScope scope(Monitor(host_of(controls)).context());
  parts_ = with_public_errors([&] { return std::make_shared<Parts>(path, options); });
}

const std::vector<std::string>& Classifier::classes() const { return parts_->predictor.model().classes; }

DType Classifier::dtype() const { return parts_->predictor.dtype(); }

Classification Classifier::decide(std::string_view image, int top_k) const {
  require_positive("top_k", top_k);
  Predictor& predictor = parts_->predictor;
  Tensor batch = predictor.make_batch(1);
  with_public_errors([&] { preprocess(image, predictor.model().preprocessing, batch.bytes()); });
  const Predictor::Outputs outputs = predictor.run(batch);
  return parts_->labelled(
      {{{}, predictor.decide(outputs.logits.values<float>(), top_k)}, {}, {}, outputs.is_unknown(0)});
}

std::vector<Prediction> Classifier::classify(std::string_view image, int top_k) const {
  return decide(image, top_k).predictions;
}

std::vector<Prediction> Classifier::classify_file(const std::string& path, int top_k) const {
  try {
    return classify(with_public_errors([&] { return read_file(path); }), top_k);
  } catch (const BadImage& error) {
    fail("{}: {}", path, error.what());
  }
}

std::vector<Classification> Classifier::classify_batch(const std::vector<std::string_view>& images, int top_k,
                                                       const Controls& controls) const {
  const auto read = [&](int64_t index) { return std::string(images[index]); };
  return parts_->classify_each(std::ssize(images), read, top_k, controls);
}

std::vector<Classification> Classifier::classify_files(const std::vector<std::string>& paths, int top_k,
                                                       const Controls& controls) const {
  return parts_->classify_each(std::ssize(paths), file_reader(paths), top_k, controls);
}

}  // namespace resnet
