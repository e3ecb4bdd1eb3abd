#include "loaded_model.h"

#include "core/error.h"
#include "io/text.h"
#include "runtime/batch_prediction.h"
#include "settings/options.h"

namespace resnet::python {
namespace {

Predictor open_predictor(const LoadConfig& config, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(monitor.context());
  Checkpoint checkpoint = open_model(config.model, monitor);
  return {std::move(checkpoint), open_device(device_options(config.device, host)), config.dtype};
}

}  // namespace

LoadedModel::LoadedModel(const LoadConfig& config, Call& call)
    : predictor_(open_predictor(config, call.host())) {}

const Views& LoadedModel::views() {
  std::call_once(has_views_, [this] { views_ = test_time_views(predictor_.model()); });
  return views_;
}

std::vector<LoadedModel::Output> LoadedModel::predict(const std::vector<Input>& inputs, int top_k, bool tta,
                                                      bool embeddings, Call& call) {
  const ContextScope scope(Monitor(call.host()).context());
  if (embeddings && predictor_.feature_count() == 0)
    fail("this model names no features, so it has no embeddings; set ModelOutputs::features in its function");

  const auto read = [&](int64_t index) {
    const auto& [is_path, text] = inputs[index];
    return is_path ? file_reader({text})(0) : text;
  };
  std::vector<Output> outputs;
  const auto collect = [&](int64_t /*index*/, const Answer& answer) {
    std::vector<Score> scores;
    scores.reserve(answer.ranked.size());
    for (const auto& [index, probability, present] : answer.ranked)
      scores.emplace_back(index, probability, present);
    const std::span<const float> features = embeddings ? answer.features : std::span<const float>();
    outputs.emplace_back(printable(answer.error), std::move(scores), answer.unknown,
                         std::vector(features.begin(), features.end()));
  };
  const BatchOptions options = {
      .top_k = top_k, .batch_size = static_cast<int>(inputs.size()), .views = tta ? views() : Views()};
  predict_each(predictor_, std::ssize(inputs), read, options, collect);
  return outputs;
}

}  // namespace resnet::python
