#include "resnet/classifier.h"

#include <mutex>

#include "api/config_settings.h"
#include "api/public_errors.h"
#include "image/strided.h"
#include "io/file.h"
#include "runtime/batch_prediction.h"
#include "runtime/open_model.h"
#include "settings/options.h"

namespace resnet {
namespace {

void require_at_least(int least, const char* name, int value) {
  if (value < least) fail_usage("{} must be at least {}, not {}", name, least, value);
}

Predictor open_predictor(ClassifierConfig config, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(monitor.context());
  settings_of(config).validate();
  Checkpoint model = open_model(model_name_in(config), monitor);
  return {std::move(model), open_device(device_options(config, host)), config.dtype};
}

Image image_of(const PixelArray& array) {
  const ImageShape shape = {array.height, array.width, array.channels};
  const std::array<int64_t, 3> without_gaps = {int64_t{shape.width} * shape.channels, shape.channels, 1};
  return image_over(array.data, shape, array.strides.value_or(without_gaps));
}

void write_row(const EncodedImage& image, const Preprocessing& preprocessing, std::span<std::byte> row) {
  if (image.pixels) return preprocess(image_of(*image.pixels), preprocessing, row);
  if (!image.path) return preprocess(image.bytes, preprocessing, row);
  const std::vector<std::string> paths = {*image.path};
  preprocess(file_reader(paths)(0), preprocessing, row);
}

void add_numbers(Classification& result, const OutputValues& outputs,
                 const std::vector<std::string>& columns) {
  const auto number = [&](const char* name, size_t index) {
    return static_cast<float>(outputs.at(name)[index]);
  };
  if (outputs.contains(kScoreOutput)) {
    result.score = number(kScoreOutput, 0);
    result.anomalous = number(kAnomalousOutput, 0) != 0;
  }
  for (size_t column = 0; outputs.contains(kValueOutput) && column < columns.size(); ++column) {
    Estimate& estimate =
        result.estimates.emplace_back(Estimate{columns[column], number(kValueOutput, column)});
    if (outputs.contains(kIntervalLowOutput))
      estimate.interval = {number(kIntervalLowOutput, column), number(kIntervalHighOutput, column)};
  }
}

}  // namespace

class Classifier::Parts {
 public:
  Parts(const ClassifierConfig& config, const Host& host)
      : predictor_(open_predictor(config, host)), threads_(config.threads.value_or(0)) {}

  const Predictor& predictor() const { return predictor_; }

  std::vector<Classification> predict(const std::vector<EncodedImage>& images, const PredictOptions& options,
                                      const Controls& controls) {
    validate(options);
    const int64_t count = std::ssize(images);
    const auto write = [&](int64_t index, std::span<std::byte> row) {
      write_row(images[index], predictor_.model().preprocessing, row);
    };
    const Monitor monitor(host_of(controls));
    const ContextScope scope(monitor.context());
    std::vector<Classification> results;
    const auto report = [&] {
      if (std::ssize(results) < count) monitor.poll();
      monitor.progress({"Predicting", std::ssize(results), count});
    };
    const auto collect = [&](int64_t /*index*/, const Answer& answer) {
      Classification& result = results.emplace_back(labelled(answer));
      if (options.embeddings) result.embedding.assign(answer.features.begin(), answer.features.end());
      report();
    };
    with_public_errors([&] {
      const BatchOptions batches = {.top_k = options.top_k,
                                    .batch_size = options.batch_size,
                                    .threads = options.loader_threads.value_or(threads_),
                                    .views = options.tta ? views() : Views()};
      report();
      predict_each(predictor_, count, write, batches, collect);
    });
    return results;
  }

  /// Unlike `predict`, it starts no threads, and throws what is wrong with the image.
  Classification decide(std::string_view image, int top_k) {
    validate({.top_k = top_k});
    return with_public_errors([&] {
      Tensor batch = predictor_.make_batch(1);
      preprocess(image, predictor_.model().preprocessing, batch.bytes());
      const Predictor::Outputs outputs = predictor_.run(batch);
      const Answer answer = answer_of(predictor_, outputs, /*row=*/0, top_k);
      if (!answer.error.empty()) fail("{}", answer.error);
      return labelled(answer);
    });
  }

 private:
  void validate(const PredictOptions& options) const {
    require_at_least(1, "top_k", options.top_k);
    require_at_least(1, "batch_size", options.batch_size);
    require_at_least(0, "loader_threads", options.loader_threads.value_or(0));
    if (options.embeddings && predictor_.task().remembers())
      fail_usage("a model of --task {} has no embeddings; take them from its network",
                 predictor_.task().name());
    if (options.embeddings && predictor_.feature_count() == 0)
      fail(
          "this model names no features, so it has no embeddings; set ModelOutputs::features in its "
          "function");
    if (!options.embeddings && predictor_.model().classes.empty())
      fail("this model has no classifier; train one with fine_tune, or ask `predict` for embeddings");
  }

  /// Worked out once, since that posts a notice.
  const Views& views() {
    std::call_once(has_views_, [this] { views_ = test_time_views(predictor_.model()); });
    return views_;
  }

  Classification labelled(const Answer& answer) const {
    Classification result = {.error = answer.error, .unknown = answer.is_unknown()};
    if (answer.familiarity) result.familiarity = answer.familiarity->score;
    const std::vector<std::string>& classes = predictor_.model().classes;
    if (classes.empty() || !answer.error.empty()) return result;
    if (predictor_.task().measures())
      add_numbers(result, predictor_.task().output_values(answer.logits, predictor_.model()), classes);
    for (const auto& [index, probability, present] : answer.ranked) {
      result.predictions.push_back({index, classes[index], probability});
      if (present) result.answer.push_back(index);
    }
    return result;
  }

  Predictor predictor_;
  int threads_;
  std::once_flag has_views_;
  Views views_;
};

Classifier::Classifier(const ClassifierConfig& config, const Controls& controls)
    : parts_(with_public_errors([&] { return std::make_shared<Parts>(config, host_of(controls)); })) {}

ClassifierConfig Classifier::on_the_cpu(const std::string& model_dir) {
  ClassifierConfig config = {.model_dir = model_dir};
  config.device = "cpu";
  return config;
}

const std::vector<std::string>& Classifier::classes() const { return parts_->predictor().model().classes; }

DType Classifier::dtype() const { return parts_->predictor().dtype(); }

bool Classifier::detects_unknown() const {
  return parts_->predictor().model().calibration.unknown.has_value();
}

std::vector<Classification> Classifier::predict(const std::vector<EncodedImage>& images,
                                                const PredictOptions& options,
                                                const Controls& controls) const {
  for (const EncodedImage& image : images) {
    if (image.path && !image.bytes.empty())
      fail_usage("{}: is given by its path and by its bytes; set one of the two", *image.path);
    if (image.pixels && (image.path || !image.bytes.empty()))
      fail_usage("an image is given as pixels and as a file; set one of the two");
  }
  return parts_->predict(images, options, controls);
}

std::vector<Classification> Classifier::classify_batch(const std::vector<std::string_view>& images, int top_k,
                                                       const Controls& controls) const {
  std::vector<EncodedImage> files(images.size());
  for (size_t i = 0; i < files.size(); ++i) files[i].bytes = images[i];
  return parts_->predict(files, {.top_k = top_k}, controls);
}

std::vector<Classification> Classifier::classify_files(const std::vector<std::string>& paths, int top_k,
                                                       const Controls& controls) const {
  std::vector<EncodedImage> files(paths.size());
  for (size_t i = 0; i < files.size(); ++i) files[i].path = paths[i];
  return parts_->predict(files, {.top_k = top_k}, controls);
}

Classification Classifier::decide(std::string_view image, int top_k) const {
  return parts_->decide(image, top_k);
}

std::vector<Prediction> Classifier::classify(std::string_view image, int top_k) const {
  if (const Task& task = parts_->predictor().task(); task.measures())
    fail_usage("a model of --task {} has no classes; call `decide` for its numbers", task.name());
  return decide(image, top_k).predictions;
}

std::vector<Prediction> Classifier::classify_file(const std::string& path, int top_k) const {
  try {
    return classify(with_public_errors([&] { return read_file(path); }), top_k);
  } catch (const BadImage& error) {
    fail("{}: {}", path, error.what());
  }
}

std::vector<std::string> images_at(const std::string& path, const Controls& controls) {
  const ContextScope scope(Monitor(host_of(controls)).context());
  return with_public_errors([&] { return find_images({path}); });
}

}  // namespace resnet
